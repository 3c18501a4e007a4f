//! A local folder as a source. It is archived, so that it has a digest as any other source has.

use crate::{
    digest::{Digest, Hasher},
    files,
    store::archive,
};
use anyhow::Result;
use std::{io::Write, path::Path};

pub fn digest(folder: &Path) -> Result<Digest> {
    let mut hasher = Hasher::default();
    write_archive(folder, &mut hasher)?;
    Ok(hasher.finish())
}

pub(super) fn write_archive(folder: &Path, output: &mut dyn Write) -> Result<()> {
    let walk = walkdir::WalkDir::new(folder)
        .min_depth(1)
        .sort_by_file_name();
    let mut entries = Vec::new();
    for entry in walk
        .into_iter()
        .filter_entry(|entry| is_source(entry.path()))
    {
        let entry = entry?;
        let kind = entry.file_type();
        if kind.is_file() || kind.is_dir() || kind.is_symlink() {
            entries.push((entry.path().strip_prefix(folder)?.to_owned(), kind));
        }
    }
    archive::write_entries(folder, entries, "source".as_ref(), output)
}

/// Git's records and CMake's build folders are not, nor is what rocbuild itself writes there.
pub fn is_source(path: &Path) -> bool {
    let name = files::name_of(path);
    let is_lock = name.starts_with("rocbuild.") && name.ends_with(".lock");
    let is_generations = |path: &Path| files::name_of(path).ends_with(".rocbuild");
    let is_environment = path
        .read_link()
        .is_ok_and(|target| target.parent().is_some_and(is_generations));
    let is_generated = ["CMakeCache.txt", "rocbuild.json"]
        .iter()
        .any(|marker| path.join(marker).exists());
    !(name == ".git" || is_lock || is_generations(path) || is_environment || is_generated)
}
