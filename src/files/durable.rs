//! Makes what was written survive a power cut.

use super::walk;
use anyhow::{Context, Result};
use fs_err as fs;
use std::{io::ErrorKind, path::Path};

/// For a tree with more entries, syncing the whole file system is quicker than syncing each entry.
const MOST_SYNCED_SINGLY: usize = 16;

/// Syncs a folder's list of names.
pub fn sync_folder(folder: &Path) -> std::io::Result<()> {
    match fs::File::open(folder).and_then(|file| file.sync_all()) {
        // Some network file systems cannot sync a folder, and a folder may be writable but not
        // readable.
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::InvalidInput | ErrorKind::PermissionDenied
            ) =>
        {
            Ok(())
        }
        outcome => outcome,
    }
}

pub fn sync_tree(top: &Path) -> Result<()> {
    let entries = walk(top)?;
    if entries.len() > MOST_SYNCED_SINGLY {
        return rustix::fs::syncfs(fs::File::open(top)?.file())
            .with_context(|| format!("cannot sync {}", top.display()));
    }
    for (name, kind) in entries {
        if kind.is_file() {
            fs::File::open(top.join(name))?.sync_all()?;
        } else if kind.is_dir() {
            sync_folder(&top.join(name))?;
        }
    }
    Ok(sync_folder(top)?)
}

/// Creates a folder and its parents, and syncs their entries. Otherwise a power cut could lose the
/// folder, together with the synced files in it.
pub fn create_durably(folder: &Path) -> Result<()> {
    let missing = folder.ancestors().take_while(|path| !path.exists()).count();
    if missing > 0 {
        fs::create_dir_all(folder)?;
    }
    for parent in folder.ancestors().skip(1).take(missing) {
        sync_folder(parent)?;
    }
    Ok(())
}
