//! Files that appear whole or not at all, and that survive a power cut once they have.

use super::{children, create_durably, name_of};
use anyhow::{Context, Result};
use rustix::{
    io::Errno,
    process::{Pid, test_kill_process},
};
use std::{
    fs::{File, Permissions},
    io::{ErrorKind, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};
use tempfile::NamedTempFile;

const MARK: &str = ".rocbuild-partial-";

/// After this long without a write, another host's file counts as abandoned.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

/// A temporary file that is being written, in the folder of its final path.
pub struct Partial {
    file: NamedTempFile,
    path: PathBuf,
}

impl Partial {
    pub fn new(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path)?;
        create_durably(path.parent().unwrap_or(&path))?;
        let start = format!("{}{}-", own_start(), std::process::id());
        let file = tempfile::Builder::new()
            .prefix(&start)
            .tempfile_in(path.parent().unwrap_or(&path))
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { file, path })
    }

    pub fn file(&self) -> &File {
        self.file.as_file()
    }

    /// Renames the file to its final path. If that path exists and `replace` is false, this returns
    /// false and changes nothing.
    pub fn finish(self, replace: bool) -> Result<bool> {
        let Self { file, path } = self;
        let put_in_place = || -> std::io::Result<()> {
            file.as_file()
                .set_permissions(Permissions::from_mode(0o644))?;
            file.as_file().sync_all()?;
            if replace {
                file.persist(&path)?;
            } else if let Err(refused) = file.persist_noclobber(&path) {
                if path.symlink_metadata().is_ok() {
                    return Err(ErrorKind::AlreadyExists.into());
                }
                // This file system has neither hard links nor a rename that refuses to replace.
                refused.file.persist(&path)?;
            }
            super::sync_folder(path.parent().unwrap_or(&path))
        };
        match put_in_place() {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            outcome => outcome
                .map(|()| true)
                .with_context(|| format!("cannot write {}", path.display())),
        }
    }
}

pub fn write_atomically(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let partial = Partial::new(path)?;
    partial
        .file()
        .write_all(content.as_ref())
        .with_context(|| format!("cannot write {}", path.display()))?;
    partial.finish(true)?;
    Ok(())
}

fn own_start() -> String {
    format!("{MARK}{}-", super::host_name())
}

/// Deletes the partial files that killed processes left in a folder. Errors are ignored.
pub fn sweep_partials(folder: &Path) {
    let own = own_start();
    for path in children(folder).unwrap_or_default() {
        let name = name_of(&path);
        let writer = name
            .strip_prefix(&own)
            .and_then(|rest| Pid::from_raw(rest.split_once('-')?.0.parse().ok()?));
        let age = || path.metadata().ok()?.modified().ok()?.elapsed().ok();
        let is_abandoned = writer.is_some_and(|pid| test_kill_process(pid) == Err(Errno::SRCH))
            || (name.starts_with(MARK) && age().is_some_and(|age| age > ABANDONED_AFTER));
        if is_abandoned {
            let _ = std::fs::remove_file(path);
        }
    }
}
