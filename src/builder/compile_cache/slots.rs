//! Limits how many processes of one build do a kind of work at once.
//!
//! A slot is a lock on a file, so the kernel frees it when its holder dies.

use anyhow::{Context, Result};
use std::{
    fs::{File, TryLockError},
    path::Path,
    time::Duration,
};

const RETRY_AFTER: Duration = Duration::from_millis(10);

pub struct SlotPool<'a> {
    pub folder: &'a Path,
    /// Pools of different kinds may share a folder.
    pub kind: &'a str,
    pub size: usize,
}

impl SlotPool<'_> {
    /// Waits for a free slot, which is taken until the file is dropped.
    pub fn acquire(&self) -> Result<File> {
        loop {
            if let Some(slot) = self.try_acquire()? {
                return Ok(slot);
            }
            std::thread::sleep(RETRY_AFTER);
        }
    }

    fn try_acquire(&self) -> Result<Option<File>> {
        for number in 0..self.size {
            let path = self.folder.join(format!("{}-{number}", self.kind));
            let file = fs_err::File::create(&path)?.into_file();
            match file.try_lock() {
                Ok(()) => return Ok(Some(file)),
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => {
                    return Err(error).with_context(|| format!("cannot lock {}", path.display()));
                }
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_pool_admits_one_more_when_a_holder_leaves() {
        let folder = tempfile::tempdir().unwrap();
        let pool = SlotPool {
            folder: folder.path(),
            kind: "link",
            size: 2,
        };
        let first = pool.acquire().unwrap();
        let _second = pool.acquire().unwrap();
        assert!(pool.try_acquire().unwrap().is_none());
        drop(first);
        let _third = pool.acquire().unwrap();
        assert!(pool.try_acquire().unwrap().is_none());
    }
}
