//! One file, as the loader sees it.

use crate::{
    elf::{
        self,
        dynamic::{self, Dynamic},
    },
    files,
};
use anyhow::{Context, Result};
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
    pub wants_executable_stack: bool,
}

impl Object {
    pub fn read(path: &Path, data: &[u8]) -> Result<Rc<Self>> {
        let machine = elf::machine(data);
        let dynamic = match machine.is_some() && !has_sections(data) {
            true => elf::segments::dynamic(data),
            false => dynamic::read(data).map(Option::unwrap_or_default),
        };
        let dynamic = dynamic.context("it is damaged or cut short")?;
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
            wants_executable_stack: elf::segments::wants_executable_stack(data),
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

pub fn has_sections(data: &[u8]) -> bool {
    elf::sections(data).is_none_or(|sections| !sections.is_empty())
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
