//! One file, as the loader sees it.

use crate::{
    elf::{
        self, alias,
        dynamic::{self, Dynamic},
        offload,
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
    /// An absolute path, whose folder is `$ORIGIN`. As in the loader, symbolic links are resolved
    /// for a program and not for a library.
    pub path: PathBuf,
    /// The device and inode.
    pub identity: (u64, u64),
    pub machine: Option<u16>,
    /// The loader that the file asks for, if the file is a program.
    pub interpreter: Option<PathBuf>,
    pub dynamic: Dynamic,
    pub wants_executable_stack: bool,
    /// Whether the file only gives its soname to the one library that it needs.
    pub is_alias: bool,
}

impl Object {
    pub fn read(path: &Path, data: &[u8]) -> Result<Rc<Self>> {
        let machine = elf::machine(data);
        let dynamic = match machine.is_some() && !has_sections(data) {
            true => elf::segments::dynamic(data),
            false => dynamic::read(data).map(Option::unwrap_or_default),
        };
        let dynamic = dynamic.context("it is damaged or cut short")?;
        // Some libraries, such as libc, name an interpreter too. A soname marks them as libraries.
        let interpreter = elf::interpreter(data).filter(|_| dynamic.soname.is_none());
        let path = match interpreter {
            Some(_) => fs_err::canonicalize(path)?,
            None => std::path::absolute(path)?,
        };
        let metadata = fs_err::metadata(&path)?;
        let identity = (metadata.dev(), metadata.ino());
        let is_alias = match (&dynamic.soname, &dynamic.needed[..]) {
            (Some(name), [target]) => alias::is_alias(data, name, target),
            _ => false,
        };
        Ok(Rc::new(Self {
            is_alias,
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

    /// The name that all versions and copies of this library have in common, such as `librccl`.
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

/// A library's name without its folder, its version, or the hash that Python wheels add.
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

/// The shared libraries in the `lib` folder of a tree, without the links to them.
pub fn shared_libraries(tree: &Path) -> Result<Vec<PathBuf>> {
    let mut libraries = files::children(&tree.join("lib"))?;
    libraries.retain(|path| {
        path.is_file() && !path.is_symlink() && files::name_of(path).contains(".so")
    });
    Ok(libraries)
}

/// Reads a file that the user named.
pub fn open(path: &Path) -> Result<Rc<Object>> {
    ensure!(
        fs_err::metadata(path)?.is_file(),
        diagnostic!("it is not a file").hint("name a library or a program")
    );
    let data = files::map(path)?;
    ensure!(
        elf::machine(&data).is_some() || offload::is_container(&data),
        diagnostic!("it is not a 64-bit program or library for a CPU, nor an offload bundle")
            .hint("for a script or a linker script, name the file that it leads to")
    );
    let object = Object::read(path, &data)?;
    // The audited file's device code is found through its section headers. The libraries that it
    // loads need none, so only this function checks for them.
    ensure!(
        object.machine.is_none()
            || elf::sections(&data).is_some_and(|sections| !sections.is_empty()),
        "its section headers are stripped or damaged"
    );
    Ok(object)
}
