//! One file, as the loader sees it.

use crate::{
    elf::{
        self,
        dynamic::{self, Dynamic},
    },
    files,
};
use anyhow::{Context, Result, ensure};
use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    rc::Rc,
};

pub struct Object {
    /// Absolute. Its folder is `$ORIGIN`, so links are followed only for a program.
    pub path: PathBuf,
    /// The device and inode.
    pub identity: (u64, u64),
    pub machine: Option<u16>,
    /// The loader that it asks for, if it is a program.
    pub interpreter: Option<PathBuf>,
    pub dynamic: Dynamic,
}

impl Object {
    pub fn read(path: &Path, data: &[u8]) -> Result<Rc<Self>> {
        let machine = elf::machine(data);
        let dynamic = dynamic::read(data).context("it is damaged or cut short")?;
        ensure!(
            machine.is_none() || elf::sections(data).is_some_and(|sections| !sections.is_empty()),
            "its section headers are stripped or damaged"
        );
        let dynamic = dynamic.unwrap_or_default();
        // Some libraries can be run too, as libc can.
        let interpreter = elf::interpreter(data).filter(|_| dynamic.soname.is_none());
        let path = match interpreter {
            Some(_) => fs_err::canonicalize(path)?,
            None => std::path::absolute(path)?,
        };
        let metadata = fs_err::metadata(&path)?;
        let identity = (metadata.dev(), metadata.ino());
        Ok(Rc::new(Self {
            path,
            identity,
            machine,
            interpreter,
            dynamic,
        }))
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// What all versions and copies of this library have in common.
    pub fn family(&self) -> String {
        match &self.dynamic.soname {
            Some(soname) => family(soname),
            None => family(&files::name_of(&self.path)),
        }
    }
}

/// A library's name without folder and version, or the hash that Python wheels add.
pub fn family(name: &str) -> String {
    let name = files::name_of(Path::new(name));
    let stem = name
        .split_once(".so")
        .map_or(name.as_str(), |(stem, _)| stem);
    let is_hash = |text: &str| text.len() == 8 && text.chars().all(|c| c.is_ascii_hexdigit());
    match stem.rsplit_once('-') {
        Some((start, end)) if is_hash(end) => start.into(),
        _ => stem.into(),
    }
}
