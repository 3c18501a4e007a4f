//! What the command line asks of a plan.

use crate::recipe::{self, Version};
use std::str::FromStr;

#[derive(Clone, Default)]
pub struct Request {
    pub packages: Vec<Spec>,
    pub options: Vec<OptionSetting>,
    pub pins: Vec<Pin>,
    /// Whose `[packaging]` tables to resolve. Only exports need any.
    pub ecosystem: Option<recipe::packaging::Ecosystem>,
}

/// `NAME` or `NAME@VERSION`.
#[derive(Clone)]
pub struct Spec {
    pub name: String,
    pub version: Option<Version>,
}

impl FromStr for Spec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, version) = text
            .split_once('@')
            .map_or((text, None), |(n, v)| (n, Some(v)));
        if !recipe::is_name(name) {
            return Err("expected NAME or NAME@VERSION".into());
        }
        Ok(Self {
            name: name.to_owned(),
            version: version.map(str::parse).transpose()?,
        })
    }
}

/// `PACKAGE.OPTION=VALUE`.
#[derive(Clone)]
pub struct OptionSetting {
    pub package: String,
    pub option: String,
    pub value: String,
}

impl FromStr for OptionSetting {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text
            .split_once('=')
            .and_then(|(key, v)| Some((key.trim().rsplit_once('.')?, v)));
        let ((package, option), value) =
            parts.ok_or("expected PACKAGE.OPTION=VALUE, such as rccl.tests=true")?;
        Ok(Self {
            package: package.into(),
            option: option.into(),
            value: value.into(),
        })
    }
}

/// `PACKAGE=COMMIT`.
#[derive(Clone)]
pub struct Pin {
    pub package: String,
    pub commit: String,
}

impl FromStr for Pin {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text
            .split_once('=')
            .filter(|(_, commit)| recipe::is_commit(commit));
        let (package, commit) = parts.ok_or("expected PACKAGE=COMMIT, with a full commit id")?;
        Ok(Self {
            package: package.into(),
            commit: commit.into(),
        })
    }
}
