//! A folder of tools' results, each named by a digest of all that the tool read.
//!
//! An entry holds a checksum, the length of the tool's messages, the messages and the output. The
//! checksum covers the entry's name too, so an entry under another's name is as bad as a damaged one.

use crate::{
    digest::{Digest, Hasher},
    files,
};
use anyhow::{Context, Result};
use fs_err::{self as fs, File};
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
    /// Writes the entry's output to `output`, and returns its messages, which configure checks read.
    /// Fails if the entry is missing or damaged.
    pub fn restore(&self, key: Digest, output: &Path) -> Result<Vec<u8>> {
        let entry = fs::read(self.path(key))?;
        let (messages, content) = decode(key, &entry).context("the entry is damaged")?;
        fs::write(output, content)?;
        // The time only orders pruning, so a failure to set it is harmless.
        let _ = touch(&self.path(key));
        Ok(messages.to_vec())
    }

    pub fn save(&self, key: Digest, messages: &[u8], output: &Path) -> Result<()> {
        let length = (messages.len() as u64).to_le_bytes();
        let mut body = [&length, messages].concat();
        File::open(output)?.read_to_end(&mut body)?;
        self.write(key, checksum(key, &body).bytes().chain(&*body))
    }

    fn path(&self, key: Digest) -> PathBuf {
        self.folder.join(key.to_string())
    }

    /// Other processes see the whole entry or none of it, also after a power cut.
    fn write(&self, key: Digest, mut content: impl Read) -> Result<()> {
        let mut partial = tempfile::NamedTempFile::new_in(self.folder)?;
        io::copy(&mut content, &mut partial)?;
        partial.as_file().sync_data()?;
        partial.persist(self.path(key))?;
        Ok(())
    }

    /// Takes over another cache's entry, as a hard link where that works.
    pub fn adopt(&self, entry: &Path) -> Result<()> {
        let key: Digest = files::name_of(entry).parse()?;
        fs::hard_link(entry, self.path(key)).or_else(|_| self.write(key, File::open(entry)?))
    }

    /// Makes an empty entry.
    pub fn mark(&self, key: Digest) -> Result<()> {
        File::create(self.path(key))?;
        Ok(())
    }

    pub fn is_marked(&self, key: Digest) -> bool {
        let _ = touch(&self.path(key));
        self.path(key).exists()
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

fn checksum(key: Digest, body: &[u8]) -> Digest {
    let mut hasher = Hasher::default();
    hasher.update(key.bytes());
    hasher.update(body);
    hasher.finish()
}

/// The messages and the output, if every byte is as it was saved.
fn decode(key: Digest, entry: &[u8]) -> Option<(&[u8], &[u8])> {
    let (stored, body) = entry.split_first_chunk::<32>()?;
    if checksum(key, body).bytes() != stored {
        return None;
    }
    let (length, rest) = body.split_first_chunk()?;
    rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)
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

    fn save(cache: &ResultCache, key: Digest, content: &[u8]) {
        let output = tempfile::NamedTempFile::new().unwrap();
        fs::write(&output, content).unwrap();
        cache.save(key, b"warning", output.path()).unwrap();
    }

    fn restored(cache: &ResultCache, key: Digest) -> Option<Vec<u8>> {
        let output = tempfile::NamedTempFile::new().unwrap();
        assert_eq!(cache.restore(key, output.path()).ok()?, b"warning");
        fs::read(&output).ok()
    }

    #[test]
    fn an_entry_with_any_byte_changed_or_cut_or_under_another_name_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let cache = ResultCache {
            folder: folder.path(),
        };
        let [key, other] = ["a", "b"].map(Digest::of);
        save(&cache, key, b"object");
        assert_eq!(restored(&cache, key).unwrap(), b"object");
        let sound = fs::read(cache.path(key)).unwrap();
        fs::write(cache.path(other), &sound).unwrap();
        assert_eq!(restored(&cache, other), None);
        for place in 0..sound.len() {
            let mut flipped = sound.clone();
            flipped[place] ^= 1;
            for damaged in [&flipped, &sound[..place]] {
                fs::write(cache.path(key), damaged).unwrap();
                assert_eq!(restored(&cache, key), None, "byte {place}");
            }
        }
    }

    #[test]
    fn an_entry_that_cannot_be_linked_is_copied_whole_or_not_at_all() {
        let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let [from, to] = folders.each_ref().map(|folder| ResultCache {
            folder: folder.path(),
        });
        let [whole, unreadable] = ["a", "b"].map(Digest::of);
        let entry = |key: Digest| from.folder.join(key.to_string());
        save(&from, whole, b"object");
        // The second link fails, since the name is taken.
        to.adopt(&entry(whole)).unwrap();
        to.adopt(&entry(whole)).unwrap();
        for cache in [&from, &to] {
            assert_eq!(restored(cache, whole).unwrap(), b"object");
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
            save(&cache, key, &[7; 10_000]);
            files::set_time_to_epoch(&folder.path().join(key.to_string())).unwrap();
        }
        restored(&cache, b).unwrap();
        cache.prune(19_999).unwrap();
        let kept = [a, b, c].map(|key| restored(&cache, key).is_some());
        assert_eq!(kept, [false, true, false]);
    }
}
