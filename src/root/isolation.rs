//! The levels of isolation that a build can have.

use serde::{Deserialize, Serialize};
use std::fmt;

/// How well the build was kept apart from its host, weakest first.
#[derive(
    Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Isolation {
    /// None of the caller's variables
    Environment,
    /// Also no access to files that are not the build's
    Landlock,
    /// Also fixed paths, and none of the host's processes
    Mounts,
    /// Also no network
    Namespaces,
}

impl fmt::Display for Isolation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Environment => "environment",
            Self::Landlock => "landlock",
            Self::Mounts => "mounts",
            Self::Namespaces => "namespaces",
        })
    }
}
