//! A local folder as a source. It is archived, so that it has a digest as any other source has.

use crate::{
    digest::{Digest, Hasher},
    files,
    store::archive,
};
use anyhow::Result;
use std::{
    io::Write,
    path::{Path, PathBuf},
};

/// `excluded` is relative to the folder.
pub fn digest(folder: &Path, excluded: &[PathBuf]) -> Result<Digest> {
    let mut hasher = Hasher::default();
    write_archive(folder, excluded, &mut hasher)?;
    Ok(hasher.finish())
}

/// As in git, a folder counts only through the files in it.
pub(super) fn write_archive(
    folder: &Path,
    excluded: &[PathBuf],
    output: &mut dyn Write,
) -> Result<()> {
    let is_wanted =
        |path: &Path| is_source(path) && !excluded.iter().any(|other| folder.join(other) == path);
    let walk = walkdir::WalkDir::new(folder)
        .min_depth(1)
        .sort_by_file_name();
    let mut entries = Vec::new();
    for entry in walk
        .into_iter()
        .filter_entry(|entry| is_wanted(entry.path()))
    {
        let entry = entry?;
        let kind = entry.file_type();
        if kind.is_file() || kind.is_symlink() {
            entries.push((entry.path().strip_prefix(folder)?.to_owned(), kind));
        }
    }
    archive::write_entries(folder, entries, "source".as_ref(), output)
}

/// Whether this is a key that signs caches, which must never reach a mirror.
fn is_secret_key(path: &Path) -> bool {
    let is_minisigns =
        |text: String| text.starts_with("untrusted comment:") && text.contains("secret key");
    path.extension().is_some_and(|end| end == "key")
        && path.is_file()
        && std::fs::read_to_string(path).is_ok_and(is_minisigns)
}

/// Whether `path` belongs to the source. Git's records, CMake's build folders and the files that
/// rocbuild itself writes into a checkout do not.
pub fn is_source(path: &Path) -> bool {
    let name = files::name_of(path);
    let is_projects = name.starts_with("rocbuild.")
        && [".lock", ".toml", ".pub"]
            .iter()
            .any(|end| name.ends_with(end));
    let is_generations = |path: &Path| files::name_of(path).ends_with(".rocbuild");
    let is_environment = path
        .read_link()
        .is_ok_and(|target| target.parent().is_some_and(is_generations));
    let is_generated = ["CMakeCache.txt", "rocbuild.json"]
        .iter()
        .any(|marker| path.join(marker).exists());
    !(name == ".git"
        || is_projects
        || is_generations(path)
        || is_environment
        || is_generated
        || is_secret_key(path))
}
