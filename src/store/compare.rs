//! Compares a tree on disk with the entries that it should have.

use super::{
    manifest::{Change, Difference, Entries, Entry},
    sealed,
};
use crate::{digest::Digest, files, host::threads};
use anyhow::Result;
use std::{
    cmp::Reverse,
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

    fn is_trusted(&self, file: &Metadata) -> bool {
        self.trusts_times && file.mtime() == files::EPOCH
    }

    /// Hashes, side by side, those of the files whose digests are not known yet.
    fn hash<'a>(&mut self, files: impl IntoIterator<Item = (&'a Path, &'a Metadata)>) {
        let mut unknown = HashMap::new();
        for (path, file) in files {
            if !file.is_file() || self.is_trusted(file) || self.known.contains_key(&identity(file))
            {
                continue;
            }
            if let Some(digest) = sealed::digest_of(file) {
                self.known.insert(identity(file), digest);
            } else {
                unknown.insert(identity(file), (path, file));
            }
        }
        let mut unknown = Vec::from_iter(unknown.into_values());
        unknown.sort_by_key(|(_, file)| Reverse(file.len()));
        // A file that cannot be read stays unknown, and so counts as changed.
        let digests = threads::map(&unknown, |(path, file)| {
            Some((identity(file), Digest::of_file(path).ok()?))
        });
        self.known.extend(digests.into_iter().flatten());
    }

    /// The file at `path` has been given to `hash`.
    fn is_same(&self, path: &Path, metadata: &Metadata, entry: &Entry) -> bool {
        let is_program = metadata.mode() & 0o100 != 0;
        let has = |digest| {
            metadata.is_file()
                && (self.is_trusted(metadata)
                    || self.known.get(&identity(metadata)) == Some(digest))
        };
        match entry {
            Entry::Folder => metadata.is_dir(),
            Entry::Link(target) => path
                .read_link()
                .is_ok_and(|actual| actual.as_os_str() == target.as_str()),
            Entry::File(digest) => !is_program && has(digest),
            Entry::Program(digest) => is_program && has(digest),
        }
    }

    pub fn change_of(&mut self, path: &Path, entry: &Entry) -> Option<Change> {
        let Ok(metadata) = path.symlink_metadata() else {
            return Some(Change::Missing);
        };
        self.hash([(path, &metadata)]);
        (!self.is_same(path, &metadata, entry)).then_some(Change::Changed)
    }
}

/// The expected entries that are missing or changed.
pub fn expected_entries(tree: &Path, expected: &Entries, digests: &mut Digests) -> Vec<Difference> {
    let found: Vec<_> = expected
        .keys()
        .map(|name| tree.join(name))
        .map(|path| Some((path.symlink_metadata().ok()?, path)))
        .collect();
    let present = found.iter().flatten();
    digests.hash(present.map(|(metadata, path)| (path.as_path(), metadata)));
    let mut differences = Vec::new();
    for ((name, entry), found) in expected.iter().zip(&found) {
        let change = match found {
            None => Change::Missing,
            Some((metadata, path)) if !digests.is_same(path, metadata, entry) => Change::Changed,
            Some(_) => continue,
        };
        differences.push(Difference {
            path: name.clone(),
            change,
        });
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{root::Isolation, store::manifest::Manifest};

    #[test]
    fn a_file_that_was_just_sealed_is_hashed_again_once_it_can_have_been_edited() {
        let folder = tempfile::tempdir().unwrap();
        let [tree, file, link] = ["tree", "tree/file", "link"].map(|it| folder.path().join(it));
        files::write_atomically(&file, "old").unwrap();
        let manifest = Manifest::seal(&tree, "/prefix".as_ref(), Isolation::Namespaces).unwrap();
        let changes = || expected_entries(&tree, &manifest.entries, &mut Digests::default()).len();
        let known = sealed::digest_of(&file.metadata().unwrap());
        assert_eq!((known, changes()), (Some(Digest::of("old")), 0));

        std::fs::hard_link(&file, &link).unwrap();
        files::set_mode(&link, 0o644).unwrap();
        std::fs::write(&link, "new").unwrap();
        files::set_time_to_epoch(&link).unwrap();
        assert_eq!(changes(), 1);
    }
}
