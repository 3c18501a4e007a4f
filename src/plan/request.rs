//! What a user asks of a plan.

use super::{needs::Needs, packaging::Only};
use crate::{
    config::overrides::Overrides,
    diagnostic::Diagnostic,
    recipe::{self, packaging::Ecosystem},
};
use serde::{Deserialize, Serialize};
use std::str::FromStr;

pub use crate::recipe::Spec;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Request {
    pub packages: Vec<Spec>,
    pub options: Vec<OptionSetting>,
    pub pins: Vec<Pin>,
    /// One for a package outside the plan has no effect.
    pub overrides: Overrides,
    /// What `--for` asks of the packages.
    pub needs: Option<Needs>,
    /// Whose `[packaging]` tables to resolve. Only exports need any.
    pub ecosystem: Option<Ecosystem>,
    /// Present for an export that builds on the ecosystem's own ROCm.
    #[serde(skip)]
    pub only: Option<Only>,
}

impl Request {
    /// These packages, with all choices left to the configuration.
    pub fn for_names(names: &[String]) -> Self {
        let spec = |name: &String| Spec {
            name: name.clone(),
            version: None,
        };
        Self {
            packages: names.iter().map(spec).collect(),
            ..Self::default()
        }
    }
}

/// `PACKAGE.OPTION=VALUE`.
#[derive(Clone, Serialize, Deserialize)]
pub struct OptionSetting {
    pub package: String,
    pub option: String,
    pub value: String,
}

impl FromStr for OptionSetting {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let expected = "expected PACKAGE.OPTION=VALUE, such as rccl.tests=true";
        let (key, value) = text.split_once('=').ok_or(expected)?;
        let (package, option) = key.trim().rsplit_once('.').ok_or(expected)?;
        Ok(Self {
            package: package.into(),
            option: option.into(),
            value: value.into(),
        })
    }
}

/// `PACKAGE=COMMIT`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pin {
    pub package: String,
    pub commit: String,
}

impl FromStr for Pin {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        match text.split_once('=') {
            Some((package, commit)) if recipe::is_commit(commit) => Ok(Self {
                package: package.into(),
                commit: commit.into(),
            }),
            _ => Err("expected PACKAGE=COMMIT, with a full commit id".into()),
        }
    }
}
