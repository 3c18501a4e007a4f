//! The digests of the files that jobs read. A compiler takes long to read, so a build does it once.

use crate::{
    digest::{Digest, Hasher},
    host::loader,
};
use anyhow::Result;
use fs_err as fs;
use std::{
    io::{Read, Write},
    os::unix::fs::MetadataExt,
    path::Path,
};

/// A smaller file is read sooner than a note of its digest.
const LARGE_BYTES: u64 = 256 << 10;

/// `notes` is a folder that lasts for one build.
pub fn of_file(path: &Path, notes: &Path) -> Result<Digest> {
    match fs::metadata(path)?.len() < LARGE_BYTES {
        true => Ok(Digest::of(fs::read(path)?)),
        false => noted("file", path, notes, || Digest::of_file(path)),
    }
}

/// Covers the libraries that the loader finds for the program, since most of LLVM may be in one.
pub fn of_program(program: &Path, notes: &Path) -> Result<Digest> {
    let purpose = format!("program {}", program.display());
    noted(&purpose, program, notes, || {
        let mut hasher = Hasher::default();
        hasher.update(of_file(program, notes)?.bytes());
        for library in loader::trace(program)? {
            hasher.update(of_file(&library.path, notes)?.bytes());
        }
        Ok(hasher.finish())
    })
}

fn noted(
    purpose: &str,
    path: &Path,
    notes: &Path,
    compute: impl FnOnce() -> Result<Digest>,
) -> Result<Digest> {
    // A build may replace a file that it has made itself.
    let file = fs::metadata(path)?;
    let changed = (file.ctime(), file.ctime_nsec());
    let identity = Digest::of_value(&(purpose, file.dev(), file.ino(), file.len(), changed));
    let mut options = fs::OpenOptions::new();
    options.read(true).append(true).create(true);
    let mut note = options.open(notes.join(format!("digest-{identity}")))?;
    note.file().lock()?;
    let mut text = String::new();
    note.read_to_string(&mut text)?;
    if let Ok(digest) = text.parse() {
        return Ok(digest);
    }
    let digest = compute()?;
    note.write_all(digest.to_string().as_bytes())?;
    Ok(digest)
}
