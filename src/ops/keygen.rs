//! Makes a key pair for signing cache entries.

use super::state::State;
use crate::cache::keys;
use anyhow::Result;
use serde::Serialize;
use std::path::{Path, PathBuf};

#[derive(Serialize)]
pub struct Report {
    pub secret_file: PathBuf,
    pub public_file: PathBuf,
    pub public_key: String,
}

/// `name` is the files' path, without an extension.
pub fn run(state: &State, name: &Path) -> Result<Report> {
    let ([secret_file, public_file], public_key) = keys::generate(name, &state.machine)?;
    Ok(Report {
        secret_file,
        public_file,
        public_key,
    })
}
