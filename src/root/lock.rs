//! File locks. The kernel releases them when their process ends, so none is ever left behind.

use crate::{
    diagnostic::{Diagnose, Diagnostic},
    event, files,
};
use anyhow::Result;
use std::{
    fs::{File, TryLockError},
    io,
    path::Path,
};

pub struct Lock {
    _file: File,
}

impl Lock {
    /// Waits for the lock. `holder` says who has it, in the note that a wait is reported with.
    pub fn exclusive(path: &Path, holder: &str) -> Result<Self> {
        Self::wait(path, holder, File::try_lock, File::lock)
    }

    pub fn shared(path: &Path, holder: &str) -> Result<Self> {
        Self::wait(path, holder, File::try_lock_shared, File::lock_shared)
    }

    pub fn try_exclusive(path: &Path) -> Result<Option<Self>> {
        let file = open(path)?;
        if !acquired(path, file.try_lock())? {
            return Ok(None);
        }
        Ok(Some(Self { _file: file }))
    }

    fn wait(
        path: &Path,
        holder: &str,
        attempt: fn(&File) -> Result<(), TryLockError>,
        block: fn(&File) -> io::Result<()>,
    ) -> Result<Self> {
        let file = open(path)?;
        if !acquired(path, attempt(&file))? {
            event::note(format!("waiting for {holder}"));
            block(&file).or_diagnose(|| cannot_lock(path))?;
        }
        Ok(Self { _file: file })
    }
}

fn open(path: &Path) -> Result<File> {
    files::create_parent(path)?;
    let mut options = fs_err::OpenOptions::new();
    Ok(options
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)?
        .into_file())
}

fn acquired(path: &Path, attempt: Result<(), TryLockError>) -> Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error).or_diagnose(|| cannot_lock(path)),
    }
}

fn cannot_lock(path: &Path) -> Diagnostic {
    diagnostic!("cannot lock {}", path.display()).hint(
        "writing needs a file system with locks; mount Lustre with `flock`, NFS without `nolock`",
    )
}
