//! The JSON files that rocbuild keeps. Each carries the version of its format.

use crate::{diagnostic, files};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{io::ErrorKind, path::Path};

const FORMAT: u32 = 1;

#[derive(Deserialize)]
struct Header {
    format: u32,
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    format: u32,
    #[serde(flatten)]
    content: &'a T,
}

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = match fs_err::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes?,
    };
    decode(&bytes, &path.display().to_string()).map(Some)
}

/// For a file that only saves work: a damaged one counts as missing.
pub fn read_if_sound<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match read(path) {
        Err(error) if is_damaged(&error) => Ok(None),
        outcome => outcome,
    }
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8], name: &str) -> Result<T> {
    let damaged = || format!("{name} is damaged");
    let Header { format } = serde_json::from_slice(bytes).with_context(damaged)?;
    ensure!(
        format <= FORMAT,
        diagnostic!("{name} has format {format}, and this rocbuild reads up to {FORMAT}")
            .hint("upgrade rocbuild")
    );
    serde_json::from_slice(bytes).with_context(damaged)
}

/// Whether reading failed on a file's content, rather than on a later format or the disk.
pub fn is_damaged(error: &anyhow::Error) -> bool {
    diagnostic::find_cause::<serde_json::Error>(error).is_some()
}

pub fn encode(content: &impl Serialize) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(&Versioned {
        format: FORMAT,
        content,
    })?)
}

pub fn write(path: &Path, content: &impl Serialize) -> Result<()> {
    files::write_atomically(path, encode(content)?)
}
