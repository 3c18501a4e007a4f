//! Says whether a library or program will work here, without running it.

use super::inputs::Inputs;
use crate::{
    audit::{Audit, Auditor, Level},
    diagnostic::{Diagnostic, Kind},
};
use anyhow::Result;
use serde::Serialize;
use std::path::{Path, PathBuf};

pub struct Options {
    pub file: PathBuf,
    /// A program or library that loads the file, or a folder of them.
    pub consumer: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub audit: Audit,
    /// The file as the user named it.
    #[serde(skip)]
    name: PathBuf,
}

impl Report {
    pub fn failure(&self) -> Option<Diagnostic> {
        let findings = self.audit.findings.iter();
        let problems = findings
            .filter(|found| found.level == Level::Problem)
            .count();
        if problems == 0 {
            return None;
        }
        Some(
            diagnostic!("problems with {}: {problems}", self.name.display())
                .kind(Kind::CheckFailed),
        )
    }
}

pub fn run(inputs: &Inputs, options: Options) -> Result<Report> {
    let file = std::path::absolute(&options.file)?;
    let is_environment = |top: &&Path| {
        top.is_symlink()
            && inputs
                .state
                .environment(Some(top))
                .is_ok_and(|it| it.open().is_ok())
    };
    let auditor = Auditor {
        profiles: &inputs.profiles,
        prefix: file
            .ancestors()
            .nth(2)
            .filter(|_| options.consumer.is_some())
            .filter(is_environment),
        machine: &inputs.state.machine,
        catalog: inputs.state.catalog()?,
        gpu: &inputs.config.profile.gpu,
    };
    Ok(Report {
        audit: auditor.audit(&options.file, options.consumer.as_deref())?,
        name: options.file,
    })
}
