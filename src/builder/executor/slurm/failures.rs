//! How a job tells the submitting process which build failed: through a file in the shared root.

use crate::{
    diagnostic::{BuildFailure, Diagnostic},
    digest::key::InputKey,
    files,
    plan::Node,
    root::{Area, Root},
    text,
};
use anyhow::{Error, Result};
use std::path::{Path, PathBuf};

pub fn path(root: &Root, key: InputKey) -> PathBuf {
    root.area(Area::Slurm).join(format!("{key}.failures"))
}

pub fn write(path: &Path, error: &Error) -> Result<()> {
    let failures = serde_json::to_string_pretty(&Diagnostic::of(error).failures)?;
    files::write_atomically(path, text::without_passwords(&failures).as_bytes())
}

/// What the job for `node` wrote. If the job wrote nothing, only its package and its log are known.
pub fn read(path: &Path, node: &Node, job_log: &Path) -> Vec<BuildFailure> {
    let bytes = std::fs::read(path).unwrap_or_default();
    let mut failures: Vec<_> = serde_json::from_slice(&bytes).unwrap_or_default();
    if failures.is_empty() {
        failures.push(BuildFailure {
            package: node.package.name.clone(),
            version: node.package.version.to_string(),
            phase: None,
            log: job_log.exists().then(|| job_log.display().to_string()),
        });
    }
    failures
}
