//! The versions that a dependency may have.

use super::{condition::Operator, version::Version};
use crate::diagnostic::Diagnostic;
use serde::Deserialize;
use std::{fmt, str::FromStr};

/// Bounds on a version, such as `>= 6, < 7`. A bare version means `==`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Requirement {
    text: String,
    bounds: Vec<(Operator, Version)>,
}

impl Requirement {
    pub fn accepts(&self, version: &Version) -> bool {
        self.bounds
            .iter()
            .all(|(op, bound)| op.accepts(version.compare_to_pattern(bound)))
    }
}

impl FromStr for Requirement {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let mut bounds = Vec::new();
        for bound in text.split(',').map(str::trim) {
            let (operator, version) = Operator::strip(bound).unwrap_or((Operator::Equal, bound));
            bounds.push((operator, version.parse()?));
        }
        Ok(Self {
            text: text.trim().to_owned(),
            bounds,
        })
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

crate::document::string_type!(Requirement);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requirements_compare_the_parts_they_name() {
        let accepts = |bounds: &str, version: &str| {
            bounds
                .parse::<Requirement>()
                .unwrap()
                .accepts(&version.parse().unwrap())
        };
        assert!(accepts("6.4", "6.4.3") && accepts(">= 6, < 7", "6.10") && accepts(">= 2.0", "2"));
        assert!(!accepts("> 6.4", "6.4.3") && !accepts("6.4", "6.40"));
    }
}
