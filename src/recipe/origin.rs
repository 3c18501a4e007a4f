//! The two places that a source may come from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where a source with two origins is taken from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Upstream,
    Debian,
}

impl Origin {
    pub fn name(self) -> &'static str {
        match self {
            Self::Upstream => "upstream",
            Self::Debian => "debian",
        }
    }
}
