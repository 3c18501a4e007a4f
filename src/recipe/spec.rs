//! A package as users name it.

use super::{name::is_name, version::Version};
use crate::diagnostic::Diagnostic;
use serde::{Deserialize, Serialize};
use std::str::FromStr;

/// `NAME` or `NAME@VERSION`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Spec {
    pub name: String,
    pub version: Option<Version>,
}

impl FromStr for Spec {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let (name, version) = match text.split_once('@') {
            Some((name, version)) => (name, Some(version)),
            None => (text, None),
        };
        if !is_name(name) {
            return Err("expected NAME or NAME@VERSION".into());
        }
        Ok(Self {
            name: name.to_owned(),
            version: version.map(str::parse).transpose()?,
        })
    }
}
