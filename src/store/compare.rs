//! Compares a tree on disk with the entries that it should have.

use super::manifest::{Change, Difference, Entries, Entry};
use crate::{digest::Digest, files};
use anyhow::Result;
use std::{
    collections::HashMap,
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

/// Finds out whether files have their digests, and hashes each only once, however many names it has.
#[derive(Default)]
pub struct Digests {
    /// Whether a file that still has the time it was sealed with is taken to be unchanged.
    trusts_times: bool,
    known: HashMap<Identity, Digest>,
}

/// A file's device, inode, size and time.
type Identity = (u64, u64, u64, i64, i64);

fn identity(file: &Metadata) -> Identity {
    (
        file.dev(),
        file.ino(),
        file.len(),
        file.mtime(),
        file.mtime_nsec(),
    )
}

impl Digests {
    /// Hashes only the files whose time has changed, which notices any ordinary edit.
    pub fn quick() -> Self {
        Self {
            trusts_times: true,
            ..Self::default()
        }
    }

    /// Takes in the digests of a tree that has just been hashed and found to match `entries`.
    pub fn learn(&mut self, tree: &Path, entries: &Entries) {
        for (name, entry) in entries {
            if let Entry::File(digest) | Entry::Program(digest) = entry
                && let Ok(metadata) = tree.join(name).symlink_metadata()
            {
                self.known.insert(identity(&metadata), *digest);
            }
        }
    }

    fn agree(&mut self, path: &Path, metadata: &Metadata, expected: Digest) -> bool {
        if self.trusts_times && metadata.mtime() == files::EPOCH {
            return true;
        }
        let identity = identity(metadata);
        if let Some(known) = self.known.get(&identity) {
            return *known == expected;
        }
        let Ok(actual) = Digest::of_file(path) else {
            return false;
        };
        self.known.insert(identity, actual);
        actual == expected
    }

    pub fn change_of(&mut self, path: &Path, entry: &Entry) -> Option<Change> {
        let Ok(metadata) = path.symlink_metadata() else {
            return Some(Change::Missing);
        };
        let is_program = metadata.mode() & 0o100 != 0;
        let is_same = match entry {
            Entry::Folder => metadata.is_dir(),
            Entry::Link(target) => path
                .read_link()
                .is_ok_and(|actual| actual.as_os_str() == target.as_str()),
            Entry::File(digest) => {
                metadata.is_file() && !is_program && self.agree(path, &metadata, *digest)
            }
            Entry::Program(digest) => {
                metadata.is_file() && is_program && self.agree(path, &metadata, *digest)
            }
        };
        (!is_same).then_some(Change::Changed)
    }
}

/// The expected entries that are missing or changed.
pub fn expected_entries(tree: &Path, expected: &Entries, digests: &mut Digests) -> Vec<Difference> {
    let mut differences = Vec::new();
    for (name, entry) in expected {
        if let Some(change) = digests.change_of(&tree.join(name), entry) {
            differences.push(Difference {
                path: name.clone(),
                change,
            });
        }
    }
    differences
}

/// The entries that should not be there. What an added folder holds is not listed.
pub fn added_entries(tree: &Path, expected: &Entries) -> Result<Vec<PathBuf>> {
    let folders = expected
        .iter()
        .filter(|(_, entry)| **entry == Entry::Folder);
    let mut added = Vec::new();
    for folder in [tree.to_owned()]
        .into_iter()
        .chain(folders.map(|(name, _)| tree.join(name)))
    {
        if folder.is_symlink() || !folder.is_dir() {
            continue;
        }
        for path in files::children(&folder)? {
            let name = path.strip_prefix(tree)?;
            if name
                .to_str()
                .is_none_or(|name| !expected.contains_key(name))
            {
                added.push(name.to_owned());
            }
        }
    }
    Ok(added)
}
