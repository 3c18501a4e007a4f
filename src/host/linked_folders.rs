//! The folders that an installed tree leads to, which a sandbox must show along with it.

use crate::{elf::dynamic, files};
use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

/// Linux follows no longer chain of symbolic links.
const MAX_LINKS: usize = 40;

/// Whether builds with the host's tools see this path in any case.
pub fn is_of_system(path: &Path) -> bool {
    ["/usr", "/bin", "/lib", "/lib64", "/sbin"]
        .iter()
        .any(|top| path.starts_with(top))
}

/// The prefixes that the links under `top` lead to, as in a Spack view or a Nix profile.
pub fn through_links(top: &Path) -> BTreeSet<PathBuf> {
    let mut prefixes = BTreeSet::new();
    if is_of_system(top) && top.components().count() <= 2 {
        return prefixes;
    }
    let entries = walkdir::WalkDir::new(top).into_iter().flatten();
    for link in entries.filter(|entry| entry.path_is_symlink()) {
        let relative = link.path().strip_prefix(top).unwrap_or(link.path());
        for target in hops(link.path()) {
            if !target.starts_with(top) && !is_of_system(&target) {
                prefixes.insert(prefix_of(&target, relative));
            }
        }
    }
    prefixes
}

/// Each path on the way from a link to its file. A broken link has none.
fn hops(link: &Path) -> Vec<PathBuf> {
    let Ok(end) = link.canonicalize() else {
        return Vec::new();
    };
    let mut hops = vec![end];
    let mut path = link.to_owned();
    while hops.len() < MAX_LINKS
        && let Ok(target) = fs::read_link(&path)
    {
        path = files::normalize(&path.with_file_name(target));
        hops.push(path.clone());
    }
    hops
}

/// For `lib/libx.so` that leads to `/spack/x/lib/libx.so.1`, it is `/spack/x`. Where the two
/// places have no folder in common, it is the target alone.
fn prefix_of(target: &Path, relative: &Path) -> PathBuf {
    let inner = relative.parent().unwrap_or(relative);
    let (shared, path) = if target.ends_with(relative) {
        (relative, target)
    } else {
        (inner, target.parent().unwrap_or(target))
    };
    let depth = shared.components().count();
    match path.ancestors().nth(depth) {
        Some(prefix) if depth > 0 && path.ends_with(shared) && prefix.parent().is_some() => {
            prefix.to_owned()
        }
        _ => target.to_owned(),
    }
}

/// The folders outside the system in which a program or library looks for its libraries.
pub fn through_run_path(file: &Path) -> Vec<PathBuf> {
    let run_path = files::map(file)
        .ok()
        .and_then(|data| dynamic::read(&data).ok()??.run_path);
    let mut folders = Vec::new();
    if let Some(run_path) = run_path {
        folders.extend(std::env::split_paths(&run_path.text));
    }
    folders.retain(|folder| is_outside_system(folder));
    folders
}

pub fn is_outside_system(folder: &Path) -> bool {
    folder.is_absolute() && folder.parent().is_some() && folder.is_dir() && !is_of_system(folder)
}

/// `folders`, without any folder that lies in another of them or in `top`.
pub fn outermost(folders: BTreeSet<PathBuf>, top: &Path) -> Vec<PathBuf> {
    let mut kept: Vec<PathBuf> = Vec::new();
    // In sorted order, a folder comes just before all that it holds.
    for folder in folders {
        if !folder.starts_with(top) && !kept.last().is_some_and(|last| folder.starts_with(last)) {
            kept.push(folder);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_leads_to_its_prefix_and_never_to_the_whole_disk() {
        let prefix = |target: &str, link: &str| prefix_of(Path::new(target), Path::new(link));
        assert_eq!(
            prefix("/s/x/lib/libx.so.1", "lib/libx.so"),
            Path::new("/s/x")
        );
        assert_eq!(prefix("/s/x/include", "include"), Path::new("/s/x"));
        assert_eq!(prefix("/s/llvm-19", "llvm"), Path::new("/s/llvm-19"));
        assert_eq!(prefix("/share/x", "share/x"), Path::new("/share/x"));
    }
}
