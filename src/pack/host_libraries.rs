//! Completes an image with the libraries that its programs take from the host.

use crate::{
    diagnostic::event,
    digest::Digest,
    elf::{self, dynamic},
    files,
    host::{Machine, loader},
    sbom::Component,
};
use anyhow::Result;
use fs_err as fs;
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

pub struct Added {
    pub components: Vec<Component>,
    /// The folders of the added libraries that a loader does not search by itself.
    pub unsearched_folders: Vec<String>,
}

/// Copies in the loader, glibc and whatever else is left to the host.
pub fn add(image: &Path, machine: &Machine) -> Result<Added> {
    let mut components = Vec::new();
    let mut present = BTreeSet::new();
    let mut pending = Vec::new();
    for (path, kind) in files::walk(image)? {
        present.insert(files::name_of(&path));
        if kind.is_file() {
            pending.push(image.join(path));
        }
    }
    let mut unsearched = BTreeSet::new();
    while let Some(file) = pending.pop() {
        for path in needed_from_host(&file, &mut present, machine)? {
            let path = files::normalize(&path);
            let copy = image.join(path.strip_prefix("/")?);
            if copy.exists() {
                continue;
            }
            files::create_parent(&copy)?;
            fs::copy(&path, &copy)?;
            components.push(Component {
                name: path.display().to_string(),
                remarks: vec![format!(
                    "copied from the host; sha256 {}",
                    Digest::of_file(&copy)?
                )],
                ..Component::default()
            });
            pending.push(copy);
            if let Some(folder) = path.parent() {
                let folder = folder.display().to_string();
                if !folder.starts_with("/lib") && !folder.starts_with("/usr/lib") {
                    unsearched.insert(folder);
                }
            }
        }
    }
    Ok(Added {
        components,
        unsearched_folders: unsearched.into_iter().collect(),
    })
}

/// The loader of `file`, and the libraries that it needs and `present` lacks. Their names are
/// added to `present`, so that each is looked for once.
fn needed_from_host(
    file: &Path,
    present: &mut BTreeSet<String>,
    machine: &Machine,
) -> Result<Vec<PathBuf>> {
    let content = files::map(file)?;
    let mut found = Vec::new();
    if let Some(interpreter) = elf::interpreter(&content)
        && interpreter.is_file()
    {
        found.push(interpreter);
    }
    for soname in dynamic::read(&content)?.unwrap_or_default().needed {
        if !present.insert(soname.clone()) {
            continue;
        }
        match loader::find(machine, &soname) {
            Some(path) => found.push(path),
            None => event::warn(format!(
                "the image lacks {soname}, which this host does not have"
            )),
        }
    }
    Ok(found)
}
