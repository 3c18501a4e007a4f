//! Notices when the host's files change.

use super::linked_folders;
use crate::digest::Digest;
use std::{
    collections::HashSet,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};
use walkdir::{DirEntry, WalkDir};

/// A digest that changes when any of these files is replaced. It reads none of them.
pub fn fingerprint(paths: impl IntoIterator<Item = PathBuf>) -> Digest {
    let describe = |path: PathBuf| {
        let real = path.canonicalize().ok()?;
        let metadata = real.metadata().ok().filter(|metadata| metadata.is_file())?;
        let text = |path: &Path| path.display().to_string();
        Some((
            text(&path),
            text(&real),
            metadata.len(),
            metadata.mtime(),
            metadata.mtime_nsec(),
        ))
    };
    Digest::of_value(&paths.into_iter().filter_map(describe).collect::<Vec<_>>())
}

/// The fingerprint of the headers below `header_folders`, and of all other files below `whole` except
/// the `counted` ones. Absent if there are none. The headers come first, as in older releases' keys.
pub fn fingerprint_other_files(
    header_folders: impl IntoIterator<Item = PathBuf>,
    whole: impl IntoIterator<Item = PathBuf>,
    counted: &[PathBuf],
) -> Option<Digest> {
    let walk = |top: &PathBuf| WalkDir::new(top).follow_links(true).sort_by_file_name();
    let mut paths = Vec::new();
    for top in header_folders {
        let below = walk(&top).into_iter().flatten().map(DirEntry::into_path);
        paths.extend(below.filter(|path| is_for_compiling(path)));
    }
    let mut seen: HashSet<_> = paths.iter().chain(counted).cloned().collect();
    for top in whole {
        let below = walk(&top)
            .into_iter()
            .filter_entry(|it| !is_passed_over(it, &top));
        let below = below.flatten().map(DirEntry::into_path);
        paths.extend(below.filter(|path| seen.insert(path.clone())));
    }
    let describe = |path: &PathBuf| {
        let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
        let name = path.display().to_string();
        Some((
            name,
            metadata.len(),
            metadata.mtime(),
            metadata.mtime_nsec(),
        ))
    };
    let described = Vec::from_iter(paths.iter().filter_map(describe));
    (!described.is_empty()).then(|| Digest::of_value(&described))
}

/// Whether it is a folder whose files change with use, or a link that leads to far more than `top`.
fn is_passed_over(entry: &DirEntry, top: &Path) -> bool {
    if entry.depth() == 0 || !entry.file_type().is_dir() {
        return false;
    }
    let (path, name) = (entry.path(), entry.file_name());
    let leads_away =
        |real: PathBuf| top.starts_with(&real) || !linked_folders::is_outside_system(&real);
    name == "__pycache__"
        || name == ".git"
        || (name == "var" && entry.depth() == 1)
        // These mark a project and a root of rocbuild's own.
        || ["rocbuild.toml", "rocbuild.json"].iter().any(|mark| path.join(mark).exists())
        || (entry.path_is_symlink() && path.canonicalize().is_ok_and(leads_away))
}

fn is_for_compiling(path: &Path) -> bool {
    const ENDS: [&str; 7] = ["h", "hh", "hpp", "inc", "mod", "cmake", "pc"];
    path.iter().any(|part| part == "include")
        || path
            .extension()
            .is_some_and(|end| ENDS.iter().any(|known| end == *known))
}
