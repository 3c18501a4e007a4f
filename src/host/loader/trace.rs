//! Asks a program's own loader which libraries it would load, as `ldd` does.

use crate::host::child;
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

pub struct LoadedLibrary {
    pub name: String,
    pub path: PathBuf,
}

/// A statically linked program is really run, without arguments, so `program` must be trusted.
pub fn trace(program: &Path) -> Result<Vec<LoadedLibrary>> {
    let command = child::command(program, [""; 0]).env("LD_TRACE_LOADED_OBJECTS", "1");
    let listing = command.stderr_null().unchecked().read();
    let listing = listing.with_context(|| format!("cannot run {}", program.display()))?;
    Ok(listing.lines().filter_map(parse).collect())
}

/// The line of a library that was searched for and found is `NAME => PATH (ADDRESS)`.
fn parse(line: &str) -> Option<LoadedLibrary> {
    let (name, rest) = line.trim().split_once(" => ")?;
    let (path, _) = rest.rsplit_once(" (")?;
    path.starts_with('/').then(|| LoadedLibrary {
        name: name.into(),
        path: path.into(),
    })
}
