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

/// A path of this length is still within the kernel's limit after one more name is appended.
const LONGEST_PATH: usize = 3500;

const DISCARDED: &str = "discarded";

/// Removes a file or a tree. A missing one is no error.
pub fn remove(path: &Path) -> Result<()> {
    // Each pass moves folders whose paths are too long up to the top, for the next pass to delete.
    while !remove_reachable(path, path)? {}
    Ok(())
}

/// Deletes `path`. Returns false if a deep folder was moved up to `top`, and needs another pass.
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

/// Whether `path` is what an interrupted `discard` left behind.
pub fn is_discarded(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == DISCARDED)
}

/// Renames a tree and then deletes it, so that a half-deleted tree never has the original name.
/// `meanwhile` runs between the rename and the deletion.
pub fn discard(path: &Path, meanwhile: impl FnOnce() -> Result<()>) -> Result<()> {
    let aside = discarded_name(path);
    remove(&aside)?;
    // On a full disk even a rename may fail. The tree is then deleted in place.
    let is_aside = std::fs::rename(path, &aside).is_ok();
    meanwhile()?;
    if let Some(parent) = path.parent() {
        sync_folder(parent)?;
    }
    remove(if is_aside { &aside } else { path })
}

/// Replaces the folder `old` with `new`. Where the file system can swap two folders, the path `old`
/// exists at every moment.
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
