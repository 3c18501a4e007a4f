//! Version numbers and their order.

use crate::diagnostic::Diagnostic;
use serde::{Deserialize, Serialize};
use std::{cmp::Ordering, fmt, str::FromStr};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Version(String);

/// In sorting order: `1.0rc1` comes before `1.0`, that before `1.0.1`, and `develop` after all.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Part<'a> {
    Word(&'a [u8]),
    End,
    /// Compared by length and then by digits, so that no number is too large.
    Number {
        length: usize,
        digits: &'a [u8],
    },
    Branch(&'a [u8]),
}

const BRANCH_WORDS: [&str; 4] = ["develop", "main", "master", "trunk"];

impl Version {
    /// Its first two parts.
    pub fn series(&self) -> Self {
        let parts: Vec<_> = self.as_str().split('.').take(2).collect();
        parts.join(".").parse().unwrap_or_else(|_| self.clone())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether it names a line of development, such as `develop` or `main-2025`, and not a release.
    pub fn is_branch(&self) -> bool {
        let first_word = self.0.split(|c: char| !c.is_ascii_alphabetic()).next();
        !self.0.contains(|c: char| c.is_ascii_digit())
            || first_word.is_some_and(|word| BRANCH_WORDS.contains(&word))
    }

    fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        let is_branch = self.is_branch();
        let fields = self
            .0
            .as_bytes()
            .split(|byte| !byte.is_ascii_alphanumeric());
        let runs = fields.flat_map(|f| f.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()));
        runs.enumerate().map(move |(index, run)| {
            if is_branch && index == 0 {
                return Part::Branch(run);
            }
            if !run[0].is_ascii_digit() {
                return Part::Word(run);
            }
            let leading_zeros = run.iter().take_while(|digit| **digit == b'0').count();
            let digits = &run[leading_zeros..];
            Part::Number {
                length: digits.len(),
                digits,
            }
        })
    }

    /// Compares only as many parts as `pattern` has, so 6.4.3 equals 6.4, and 6 equals 6.0.
    pub fn compare_to_pattern(&self, pattern: &Self) -> Ordering {
        let zeros = std::iter::repeat_with(|| Part::Number {
            length: 0,
            digits: &[],
        });
        self.parts()
            .chain(zeros)
            .take(pattern.parts().count())
            .cmp(pattern.parts())
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_parts = self
            .parts()
            .chain([Part::End])
            .cmp(other.parts().chain([Part::End]));
        by_parts.then_with(|| self.0.cmp(&other.0))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl FromStr for Version {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let text = text.trim();
        let allowed = |c: char| c.is_ascii_alphanumeric() || ".-_+~".contains(c);
        if text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.chars().all(allowed) {
            return Ok(Self(text.to_owned()));
        }
        Err(diagnostic!("`{text}` is not a version")
            .hint("use letters, digits and . - _ + ~, as in 6.4.1"))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

crate::document::string_type!(Version);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_sort_by_number() {
        let sorted = [
            "git-30d",
            "1.0rc1",
            "1.0",
            "1.0.1",
            "1.9",
            "1.10",
            "10",
            "amd-staging",
            "develop",
            "develop-2",
        ];
        let mut versions: Vec<Version> = sorted.iter().rev().map(|v| v.parse().unwrap()).collect();
        versions.sort();
        assert_eq!(
            versions.iter().map(Version::as_str).collect::<Vec<_>>(),
            sorted
        );
    }
}
