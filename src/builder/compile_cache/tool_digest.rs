//! The digest of a compiler or linker. Reading one takes long, so a build does it once.

use crate::{
    digest::{Digest, Hasher},
    host::loader,
};
use anyhow::Result;
use fs_err as fs;
use std::{
    io::{self, Read, Write},
    os::unix::fs::MetadataExt,
    path::Path,
};

/// `notes` is a folder that lasts for one build.
pub fn of(program: &Path, notes: &Path) -> Result<Digest> {
    // A build may replace a compiler that it has made itself.
    let file = fs::metadata(program)?;
    let identity = Digest::of(format!("{:?}", (program, file.ino(), file.modified()?)));
    let mut options = fs::OpenOptions::new();
    options.read(true).append(true).create(true);
    let mut note = options.open(notes.join(format!("digest-{}", identity.short())))?;
    note.file().lock()?;
    let mut text = String::new();
    note.read_to_string(&mut text)?;
    if let Ok(digest) = text.parse() {
        return Ok(digest);
    }
    let digest = read(program)?;
    note.write_all(digest.to_string().as_bytes())?;
    Ok(digest)
}

/// Covers the program's libraries too, since most of LLVM may be in one.
fn read(program: &Path) -> Result<Digest> {
    let mut hasher = Hasher::default();
    io::copy(&mut fs::File::open(program)?, &mut hasher)?;
    for library in loader::trace(program)? {
        io::copy(&mut fs::File::open(library.path)?, &mut hasher)?;
    }
    Ok(hasher.finish())
}
