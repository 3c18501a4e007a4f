//! A folder of tools' results, each named by a digest of all that the tool read.

use crate::{digest::Digest, files};
use anyhow::Result;
use fs_err::File;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, utimensat};
use std::{
    cmp::Reverse,
    io::{self, Read},
    path::{Path, PathBuf},
};

/// What even an empty entry is taken to cost.
const BLOCK_BYTES: u64 = 4096;

pub struct ResultCache<'a> {
    pub folder: &'a Path,
}

impl ResultCache<'_> {
    /// Fails if the cache lacks the entry.
    pub fn open(&self, key: Digest) -> Result<File> {
        let path = self.folder.join(key.to_string());
        let entry = File::open(&path)?;
        // The time only orders pruning, so a failure to set it is harmless.
        let _ = touch(&path);
        Ok(entry)
    }

    /// Other processes see the whole entry or none of it, also after a power cut.
    pub fn save(&self, key: Digest, mut content: impl Read) -> Result<()> {
        let mut partial = tempfile::NamedTempFile::new_in(self.folder)?;
        io::copy(&mut content, &mut partial)?;
        partial.as_file().sync_data()?;
        partial.persist(self.folder.join(key.to_string()))?;
        Ok(())
    }

    /// Takes over another cache's entry, as a hard link where that works.
    pub fn adopt(&self, entry: &Path) -> Result<()> {
        let key: Digest = files::name_of(entry).parse()?;
        fs_err::hard_link(entry, self.folder.join(key.to_string()))
            .or_else(|_| self.save(key, File::open(entry)?))
    }

    /// Makes an empty entry.
    pub fn mark(&self, key: Digest) -> Result<()> {
        File::create(self.folder.join(key.to_string()))?;
        Ok(())
    }

    /// Keeps the entries that were used last, up to `bytes` in all.
    pub fn prune(&self, bytes: u64) -> Result<()> {
        // Another build may be pruning too.
        let describe = |path: PathBuf| {
            let data = path.metadata().ok()?;
            Some((
                Reverse(data.modified().ok()?),
                data.len().max(BLOCK_BYTES),
                path,
            ))
        };
        let entries = files::children(self.folder)?.into_iter();
        let mut entries: Vec<_> = entries.filter_map(describe).collect();
        entries.sort();
        let mut total = 0;
        for (_, size, path) in entries {
            total += size;
            if total > bytes {
                files::remove(&path)?;
            }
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
    fn an_entry_that_cannot_be_linked_is_copied_whole_or_not_at_all() {
        let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let [from, to] = folders.each_ref().map(|folder| ResultCache {
            folder: folder.path(),
        });
        let [whole, unreadable] = ["a", "b"].map(Digest::of);
        let entry = |key: Digest| from.folder.join(key.to_string());
        from.save(whole, &b"object"[..]).unwrap();
        // The second link fails, since the name is taken.
        to.adopt(&entry(whole)).unwrap();
        to.adopt(&entry(whole)).unwrap();
        for cache in [&from, &to] {
            let content = io::read_to_string(cache.open(whole).unwrap());
            assert_eq!(content.unwrap(), "object");
        }
        // A folder opens, but can be neither linked nor read.
        fs_err::create_dir(entry(unreadable)).unwrap();
        assert!(to.adopt(&entry(unreadable)).is_err());
        assert_eq!(files::children(to.folder).unwrap().len(), 1);
    }

    #[test]
    fn pruning_keeps_what_was_used_last_within_the_size() {
        let folder = tempfile::tempdir().unwrap();
        let cache = ResultCache {
            folder: folder.path(),
        };
        let [a, b, c] = ["a", "b", "c"].map(Digest::of);
        for key in [a, b, c] {
            cache.save(key, io::repeat(7).take(10_000)).unwrap();
            files::set_time_to_epoch(&folder.path().join(key.to_string())).unwrap();
        }
        cache.open(b).unwrap();
        cache.prune(19_999).unwrap();
        let kept = [a, b, c].map(|key| cache.open(key).is_ok());
        assert_eq!(kept, [false, true, false]);
    }
}
