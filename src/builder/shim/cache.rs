//! A folder of tools' results, each named by a digest of all that the tool read.

use crate::{digest::Digest, files};
use anyhow::Result;
use fs_err as fs;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, utimensat};
use std::{cmp::Reverse, io, path::Path};

pub struct ResultCache<'a> {
    pub folder: &'a Path,
}

impl ResultCache<'_> {
    /// Copies the result to `output`. Fails if the cache lacks it.
    pub fn restore(&self, key: Digest, output: &Path) -> Result<()> {
        let entry = self.folder.join(key.to_string());
        let mut cached = fs::File::open(&entry)?;
        io::copy(&mut cached, &mut fs::File::create(output)?)?;
        // The time only orders pruning, so a failure to set it is harmless.
        let _ = touch(&entry);
        Ok(())
    }

    /// Other processes see the whole entry or none of it.
    pub fn save(&self, key: Digest, output: &Path) -> Result<()> {
        let mut partial = tempfile::NamedTempFile::new_in(self.folder)?;
        io::copy(&mut fs::File::open(output)?, &mut partial)?;
        partial.persist(self.folder.join(key.to_string()))?;
        Ok(())
    }

    /// Keeps only the `count` entries that were used last.
    pub fn prune(&self, count: usize) -> Result<()> {
        let last_used = |path: &Path| path.metadata().ok()?.modified().ok();
        let mut entries = files::children(self.folder)?;
        entries.sort_by_cached_key(|path| Reverse(last_used(path)));
        for entry in entries.iter().skip(count) {
            files::remove(entry)?;
        }
        Ok(())
    }
}

/// Uses the kernel's clock, because a build may have been given another date.
fn touch(path: &Path) -> rustix::io::Result<()> {
    let now = Timespec {
        tv_sec: 0,
        tv_nsec: UTIME_NOW,
    };
    let times = Timestamps {
        last_access: now,
        last_modification: now,
    };
    utimensat(CWD, path, &times, AtFlags::empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pruning_keeps_what_was_restored_last() {
        let folder = tempfile::tempdir().unwrap();
        let cache = ResultCache {
            folder: folder.path(),
        };
        let output = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let [a, b, c] = ["a", "b", "c"].map(Digest::of);
        for key in [a, b, c] {
            fs::write(&output, key.to_string()).unwrap();
            cache.save(key, &output).unwrap();
            files::set_time_to_epoch(&folder.path().join(key.to_string())).unwrap();
        }
        cache.restore(a, &output).unwrap();
        cache.prune(1).unwrap();
        assert!(cache.restore(b, &output).is_err());
        assert!(cache.restore(c, &output).is_err());
        assert_eq!(fs::read_to_string(&output).unwrap(), a.to_string());
        cache.restore(a, &output).unwrap();
    }
}
