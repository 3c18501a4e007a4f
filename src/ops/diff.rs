//! Says what differs between two locks, environments or generations.

use super::state::State;
use crate::{
    config::lock::LockFile,
    environment::{
        diff::{self, Change, Description},
        frozen::split_generation,
    },
};
use anyhow::{Result, ensure};
use serde::Serialize;
use std::path::Path;

#[derive(Serialize)]
pub struct Report {
    pub changes: Vec<Change>,
}

pub fn run(state: &State, old: &Path, new: &Path) -> Result<Report> {
    Ok(Report {
        changes: diff::changes(describe(state, old)?, describe(state, new)?),
    })
}

fn describe(state: &State, path: &Path) -> Result<Description> {
    if path.exists() && !path.is_dir() {
        return Ok(Description::of_lock(&LockFile::read(path)?.0));
    }
    let (prefix, number) = split_generation(path);
    ensure!(
        prefix
            .as_ref()
            .is_none_or(|prefix| prefix.symlink_metadata().is_ok()),
        diagnostic!("there is no {}", path.display())
            .hint("name a lock file, a prefix, or PREFIX@N for a generation")
    );
    let environment = state.environment(prefix.as_deref())?;
    let number = number.unwrap_or(environment.open()?.number);
    Description::of_generation(&environment.named_generation(number)?)
}
