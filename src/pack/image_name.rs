//! An image's name and tag.

use crate::diagnostic::Diagnostic;
use regex::Regex;
use std::{fmt, str::FromStr};

#[derive(Clone)]
pub struct ImageName {
    repository: String,
    pub tag: String,
}

impl Default for ImageName {
    fn default() -> Self {
        Self {
            repository: "rocm".into(),
            tag: "latest".into(),
        }
    }
}

impl ImageName {
    /// With the registry that Docker takes a short name to mean.
    pub fn in_full(&self) -> String {
        match self.repository.split_once('/') {
            None => format!("docker.io/library/{self}"),
            Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => self.to_string(),
            Some(_) => format!("docker.io/{self}"),
        }
    }
}

impl FromStr for ImageName {
    type Err = Diagnostic;

    /// The grammar is that of the OCI distribution specification.
    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let part = r"[a-z0-9]+(?:(?:\.|_|__|-+)[a-z0-9]+)*";
        let pattern = format!(
            r"^((?:[A-Za-z0-9.-]+(?::[0-9]+)?/)?{part}(?:/{part})*)(?::((?-u:\w[\w.-]{{0,127}})))?$"
        );
        let Some(found) = Regex::new(&pattern).expect("valid").captures(text) else {
            return Err(
                "expected NAME or NAME:TAG, with a name in lower case, such as site/rccl:5.4.3"
                    .into(),
            );
        };
        Ok(Self {
            repository: found[1].into(),
            tag: found.get(2).map_or("latest", |tag| tag.as_str()).into(),
        })
    }
}

impl fmt::Display for ImageName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.repository, self.tag)
    }
}
