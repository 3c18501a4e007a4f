//! File locks. The kernel releases them when their process ends, so none is ever left behind.
//!
//! Each lock is taken with both `flock` and `fcntl`. On GPFS and BeeGFS only `fcntl` holds across
//! nodes, while some other file systems refuse the kind of `fcntl` lock that is used here.

use crate::{
    diagnostic::{Diagnose, Diagnostic, event},
    files,
};
use anyhow::Result;
use rustix::fs::{FlockOperation, flock};
use std::{fs::File, io, os::fd::AsRawFd, path::Path};

pub struct Lock {
    _file: File,
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Shared,
    Exclusive,
}

impl Lock {
    /// Waits for the lock. `holder` says who has it, in the note that a wait is reported with.
    pub fn exclusive(path: &Path, holder: &str) -> Result<Self> {
        Self::wait(open(path)?, path, holder, Access::Exclusive)
    }

    pub fn shared(path: &Path, holder: &str) -> Result<Self> {
        Self::wait(open(path)?, path, holder, Access::Shared)
    }

    /// A shared lock for a user who may be unable to write. The file must exist.
    pub fn for_reading(path: &Path, holder: &str) -> Result<Self> {
        Self::wait(File::open(path)?, path, holder, Access::Shared)
    }

    pub fn try_exclusive(path: &Path) -> Result<Option<Self>> {
        let file = open(path)?;
        let is_taken = try_take(&file, Access::Exclusive).or_diagnose(|| cannot_lock(path))?;
        Ok(is_taken.then_some(Self { _file: file }))
    }

    fn wait(file: File, path: &Path, holder: &str, access: Access) -> Result<Self> {
        if !try_take(&file, access).or_diagnose(|| cannot_lock(path))? {
            event::note(format!("waiting for {holder}"));
            take(&file, access, true).or_diagnose(|| cannot_lock(path))?;
        }
        Ok(Self { _file: file })
    }
}

fn try_take(file: &File, access: Access) -> io::Result<bool> {
    match take(file, access, false) {
        Ok(()) => Ok(true),
        Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => {
            Ok(false)
        }
        Err(error) => Err(error),
    }
}

fn take(file: &File, access: Access, may_wait: bool) -> io::Result<()> {
    let operation = match (access, may_wait) {
        (Access::Shared, true) => FlockOperation::LockShared,
        (Access::Shared, false) => FlockOperation::NonBlockingLockShared,
        (Access::Exclusive, true) => FlockOperation::LockExclusive,
        (Access::Exclusive, false) => FlockOperation::NonBlockingLockExclusive,
    };
    flock(file, operation)?;
    // A lock of the open file, and not of the process, so that threads exclude one another too.
    let command = if may_wait {
        libc::F_OFD_SETLKW
    } else {
        libc::F_OFD_SETLK
    };
    let kind = if access == Access::Shared {
        libc::F_RDLCK
    } else {
        libc::F_WRLCK
    };
    let whole_file = libc::flock {
        l_type: kind as _,
        l_whence: libc::SEEK_SET as _,
        l_start: 0,
        l_len: 0,
        l_pid: 0,
    };
    // SAFETY: the descriptor is open, and both commands take a pointer to a `flock`.
    if unsafe { libc::fcntl(file.as_raw_fd(), command, &whole_file) } == 0 {
        return Ok(());
    }
    match io::Error::last_os_error() {
        // The kernel or the file system has no such locks, so the `flock` must do.
        error
            if matches!(
                error.raw_os_error(),
                Some(libc::EINVAL | libc::ENOSYS | libc::EOPNOTSUPP)
            ) =>
        {
            Ok(())
        }
        error => Err(error),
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

fn cannot_lock(path: &Path) -> Diagnostic {
    diagnostic!("cannot lock {}", path.display()).hint(
        "writing needs a file system with locks; mount Lustre with `flock`, NFS without `nolock`",
    )
}
