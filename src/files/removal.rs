//! Deletes and replaces trees: read-only ones, very deep ones, and on a full disk.

use super::{children, set_mode, sync_folder};
use anyhow::Result;
use fs_err as fs;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use std::{
    io::ErrorKind,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

/// With one more name, a path of this length is still within the kernel's limit.
const LONGEST_PATH: usize = 3500;

const DISCARDED: &str = "discarded";

/// Removes a file or a tree. A missing one is no error.
pub fn remove(path: &Path) -> Result<()> {
    // Each pass moves what lies too deep up to the top, for the next one.
    while !remove_reachable(path, path)? {}
    Ok(())
}

/// Returns false if `path` is `top` and has gained new folders.
fn remove_reachable(path: &Path, top: &Path) -> Result<bool> {
    let metadata = match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(true),
        metadata => metadata?,
    };
    if !metadata.is_dir() {
        fs::remove_file(path)?;
        return Ok(true);
    }
    if metadata.permissions().mode() & 0o700 != 0o700 {
        set_mode(path, 0o755)?;
    }
    if path.as_os_str().len() > LONGEST_PATH && path.parent() != Some(top) && path != top {
        fs::rename(path, tempfile::tempdir_in(top)?.keep())?;
        return Ok(false);
    }
    let mut is_complete = true;
    for child in children(path)? {
        is_complete &= remove_reachable(&child, top)?;
    }
    if is_complete || path != top {
        fs::remove_dir(path)?;
    }
    Ok(is_complete)
}

fn discarded_name(path: &Path) -> PathBuf {
    path.with_added_extension(DISCARDED)
}

/// Whether `discard` was killed while it was deleting this.
pub fn is_discarded(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == DISCARDED)
}

/// Removes a tree so that no half of it is ever under its name. `meanwhile` runs once it is out of
/// the way.
pub fn discard(path: &Path, meanwhile: impl FnOnce() -> Result<()>) -> Result<()> {
    let aside = discarded_name(path);
    remove(&aside)?;
    // On a full disk even a rename may fail. The tree must go all the same.
    let is_aside = std::fs::rename(path, &aside).is_ok();
    meanwhile()?;
    if let Some(parent) = path.parent() {
        sync_folder(parent)?;
    }
    remove(if is_aside { &aside } else { path })
}

/// Puts the folder `new` in the place of `old`, and deletes that. Where the file system can swap
/// them, one of the two is there at every moment.
pub fn replace_tree(new: &Path, old: &Path) -> Result<()> {
    if renameat_with(CWD, new, CWD, old, RenameFlags::EXCHANGE).is_ok() {
        sync_folder(old.parent().unwrap_or(old))?;
        return remove(new);
    }
    let aside = discarded_name(old);
    remove(&aside)?;
    if old.symlink_metadata().is_ok() {
        fs::rename(old, &aside)?;
    }
    fs::rename(new, old)?;
    sync_folder(old.parent().unwrap_or(old))?;
    remove(&aside)
}
