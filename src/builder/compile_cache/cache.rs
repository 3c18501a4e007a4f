//! A folder of jobs' results and of their lists of inputs. Each name starts with the digest of its command.
//!
//! An entry starts with a checksum, which covers the entry's name too. So an entry under another's name
//! is as bad as a damaged one, and no entry needs to be synced: what a power cut tears is not used.

use crate::{
    digest::{Digest, Hasher},
    files,
};
use anyhow::{Result, ensure};
use fs_err as fs;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, utimensat};
use std::{
    cmp::Reverse,
    fmt,
    fs::DirEntry,
    io::{Read, Write},
    path::{Path, PathBuf},
};

/// What even an empty entry is taken to cost.
const BLOCK_BYTES: u64 = 4096;
/// Each list that is tried costs a look at all its paths.
const MOST_LISTS_TRIED: usize = 8;
const LIST_SUFFIX: &str = ".inputs";

/// The name of an entry, which is also that of its file.
#[derive(Clone, Copy)]
pub struct Entry {
    pub command: Digest,
    digest: Digest,
    is_list: bool,
}

impl Entry {
    /// `digest` is that of the list itself.
    pub fn input_list(command: Digest, digest: Digest) -> Self {
        Self {
            is_list: true,
            ..Self::result(command, digest)
        }
    }

    /// `digest` is that of what was at the paths of the inputs.
    pub fn result(command: Digest, digest: Digest) -> Self {
        Self {
            command,
            digest,
            is_list: false,
        }
    }

    pub fn parse(name: &str) -> Option<Self> {
        let (command, rest) = name.split_once('-')?;
        let command = command.parse().ok()?;
        Some(match rest.strip_suffix(LIST_SUFFIX) {
            Some(digest) => Self::input_list(command, digest.parse().ok()?),
            None => Self::result(command, rest.parse().ok()?),
        })
    }

    fn checksum(self, body: &[u8]) -> Digest {
        let mut hasher = Hasher::default();
        hasher.update(Digest::of(self.to_string()).bytes());
        hasher.update(body);
        hasher.finish()
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let suffix = if self.is_list { LIST_SUFFIX } else { "" };
        write!(f, "{}-{}{suffix}", self.command, self.digest)
    }
}

pub struct ResultCache {
    pub folder: PathBuf,
}

impl ResultCache {
    /// The lists that were used last come first.
    pub fn input_lists(&self, command: Digest) -> Vec<Entry> {
        let start = command.to_string();
        let describe = |file: DirEntry| {
            let name = file.file_name();
            let name = name.to_str().filter(|name| name.starts_with(&start))?;
            let list = Entry::parse(name).filter(|entry| entry.is_list)?;
            Some((Reverse(file.metadata().ok()?.modified().ok()?), list))
        };
        let files = std::fs::read_dir(&self.folder)
            .into_iter()
            .flatten()
            .flatten();
        let mut lists = Vec::from_iter(files.filter_map(describe));
        lists.sort_by_key(|(used, _)| *used);
        lists.truncate(MOST_LISTS_TRIED);
        lists.into_iter().map(|(_, list)| list).collect()
    }

    /// Fails unless every byte is as it was written.
    pub fn read(&self, entry: Entry) -> Result<Vec<u8>> {
        let mut file = fs::File::open(self.path(entry))?;
        let (mut checksum, mut body) = ([0; 32], Vec::new());
        file.read_exact(&mut checksum)?;
        file.read_to_end(&mut body)?;
        ensure!(
            *entry.checksum(&body).bytes() == checksum,
            "the entry is damaged"
        );
        // The time only orders pruning and lists, so a failure to set it is harmless.
        let _ = touch(&self.path(entry));
        Ok(body)
    }

    /// Other processes see the whole entry or none of it.
    pub fn write(&self, entry: Entry, body: &[u8]) -> Result<()> {
        let path = self.path(entry);
        fs::create_dir_all(&self.folder)?;
        let mut partial = tempfile::NamedTempFile::new_in(&self.folder)?;
        partial.write_all(entry.checksum(body).bytes())?;
        partial.write_all(body)?;
        partial.persist(path)?;
        Ok(())
    }

    fn path(&self, entry: Entry) -> PathBuf {
        self.folder.join(entry.to_string())
    }

    /// Takes over another cache's entries, as hard links where that works.
    pub fn adopt(&self, other: &Self) -> Result<()> {
        fs::create_dir_all(&self.folder)?;
        for path in files::children(&other.folder)? {
            if let Some(entry) = Entry::parse(&files::name_of(&path)) {
                // Another process may have pruned it.
                let _ = files::link_or_copy(&path, &self.path(entry));
            }
        }
        Ok(())
    }

    /// Keeps the entries that were used last, up to `bytes` in all.
    pub fn prune(&self, bytes: u64) -> Result<()> {
        // Another build may be pruning too.
        let describe = |path: PathBuf| {
            let data = path.symlink_metadata().ok()?;
            Some((
                Reverse(data.modified().ok()?),
                data.len().max(BLOCK_BYTES),
                path,
            ))
        };
        let mut entries = Vec::from_iter(
            files::children(&self.folder)?
                .into_iter()
                .filter_map(describe),
        );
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

    fn cache_in(folder: &tempfile::TempDir) -> ResultCache {
        ResultCache {
            folder: folder.path().into(),
        }
    }

    fn entry(name: &str) -> Entry {
        Entry::result(Digest::of(name), Digest::of("inputs"))
    }

    #[test]
    fn an_entry_with_any_byte_changed_or_cut_or_under_another_name_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(&folder);
        let [key, other] = ["a", "b"].map(entry);
        for entry in [key, other] {
            cache.write(entry, b"object").unwrap();
            assert_eq!(cache.read(entry).unwrap(), b"object");
        }
        let sound = fs::read(cache.path(key)).unwrap();
        fs::write(cache.path(other), &sound).unwrap();
        assert!(cache.read(other).is_err());
        for place in 0..sound.len() {
            let mut flipped = sound.clone();
            flipped[place] ^= 1;
            for damaged in [&flipped, &sound[..place]] {
                fs::write(cache.path(key), damaged).unwrap();
                assert!(cache.read(key).is_err(), "byte {place}");
            }
        }
    }

    #[test]
    fn adopted_entries_can_be_replaced_without_changing_the_other_cache() {
        let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let [from, to] = folders.each_ref().map(cache_in);
        from.write(entry("a"), b"old").unwrap();
        to.adopt(&from).unwrap();
        assert_eq!(to.read(entry("a")).unwrap(), b"old");
        to.write(entry("a"), b"new").unwrap();
        assert_eq!(from.read(entry("a")).unwrap(), b"old");
    }

    #[test]
    fn pruning_keeps_what_was_used_last_within_the_size() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(&folder);
        let [a, b, c] = ["a", "b", "c"].map(entry);
        let of_earlier_release = folder.path().join(Digest::of("d").to_string());
        fs::write(&of_earlier_release, [7; 10_000]).unwrap();
        files::set_time_to_epoch(&of_earlier_release).unwrap();
        for key in [a, b, c] {
            cache.write(key, &[7; 10_000]).unwrap();
            files::set_time_to_epoch(&cache.path(key)).unwrap();
        }
        cache.read(b).unwrap();
        cache.prune(19_999).unwrap();
        let kept = [a, b, c].map(|key| cache.read(key).is_ok());
        assert_eq!(kept, [false, true, false]);
        assert_eq!(files::children(folder.path()).unwrap().len(), 1);
    }
}
