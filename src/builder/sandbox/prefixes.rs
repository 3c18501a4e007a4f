//! The prefixes in which a build finds its dependencies.

use super::layout::Layout;
use crate::{host::LIBRARY_FOLDERS, plan::Package};
use std::path::{Path, PathBuf};

/// The merged prefix, those that `packages` export inside it, and the externals' own.
pub fn of<'a>(
    layout: &Layout,
    packages: impl Iterator<Item = &'a Package> + Clone,
) -> Vec<PathBuf> {
    let exported = packages
        .clone()
        .flat_map(|package| &package.exports.prefixes);
    let externals = packages.filter_map(|package| Some(package.external.as_ref()?.prefix.clone()));
    // The host's compilers search /usr already, and naming it would upset their order.
    let externals = externals.filter(|prefix| prefix != Path::new("/usr"));
    let mut prefixes = vec![layout.prefix.clone()];
    for prefix in exported
        .map(|inner| layout.prefix.join(inner))
        .chain(externals)
    {
        if !prefixes.contains(&prefix) {
            prefixes.push(prefix);
        }
    }
    prefixes
}

/// The library folders of `prefixes`. Of an external's, only those that exist.
pub fn library_folders(layout: &Layout, prefixes: &[PathBuf]) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for prefix in prefixes {
        if prefix.starts_with(&layout.prefix) {
            folders.push(prefix.join("lib"));
        } else {
            let candidates = LIBRARY_FOLDERS.iter().map(|folder| prefix.join(folder));
            folders.extend(candidates.filter(|path| path.is_dir()));
        }
    }
    folders
}

/// Where the linker finds what the externals' own libraries need.
pub fn indirect_library_folders(packages: &[&Package]) -> Vec<PathBuf> {
    let externals = packages
        .iter()
        .filter_map(|package| package.external.as_ref());
    let mut folders = Vec::new();
    for path in externals.flat_map(|external| &external.paths) {
        for folder in LIBRARY_FOLDERS
            .iter()
            .map(|name| path.join(name))
            .chain([path.clone()])
        {
            if folder.is_dir() && !folders.contains(&folder) {
                folders.push(folder);
            }
        }
    }
    folders
}
