//! What an output holds.

use super::sealed;
use crate::{
    digest::{Digest, key::OutputId},
    files,
    host::threads,
    root::Isolation,
};
use anyhow::{Context, Result, ensure};
use fs_err as fs;
use serde::{Deserialize, Serialize};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fmt,
    os::unix::fs::PermissionsExt,
    path::Path,
};
use walkdir::FileType;

pub type Entries = BTreeMap<String, Entry>;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub isolation: Isolation,
    /// The prefix that the output was built for.
    pub prefix: String,
    /// The text files that name that prefix.
    pub relocate: BTreeSet<String>,
    pub entries: Entries,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Entry {
    Folder,
    File(Digest),
    Program(Digest),
    Link(String),
}

fn text(path: &Path) -> Result<String> {
    path.to_str()
        .map(str::to_owned)
        .with_context(|| format!("{path:?} is not a UTF-8 name"))
}

/// Describes a tree as it is now.
pub fn scan(tree: &Path) -> Result<Entries> {
    Ok(scan_for(tree, |_| false)?.0)
}

/// A tree's entries, and which of its text files name `prefix`.
pub fn survey(tree: &Path, prefix: &str) -> Result<(Entries, BTreeSet<String>)> {
    scan_for(tree, |content| {
        files::is_text(content) && memchr::memmem::find(content, prefix.as_bytes()).is_some()
    })
}

/// A tree's entries, and the files whose content `is_sought`.
fn scan_for(
    tree: &Path,
    is_sought: impl Fn(&[u8]) -> bool + Sync,
) -> Result<(Entries, BTreeSet<String>)> {
    let describe = |name: &str, kind: &FileType| -> Result<(Entry, bool)> {
        let path = tree.join(name);
        if kind.is_dir() {
            return Ok((Entry::Folder, false));
        }
        if kind.is_symlink() {
            return Ok((Entry::Link(text(&fs::read_link(&path)?)?), false));
        }
        ensure!(
            kind.is_file(),
            "{name} is neither a file, a folder nor a link"
        );
        let content = files::map(&path)?;
        let digest = Digest::of(&*content);
        let entry = match fs::metadata(&path)?.permissions().mode() & 0o100 {
            0 => Entry::File(digest),
            _ => Entry::Program(digest),
        };
        Ok((entry, is_sought(&content)))
    };
    let mut listing = Vec::new();
    for (relative, kind) in files::walk(tree)? {
        let size = fs::symlink_metadata(tree.join(&relative))?.len();
        listing.push((text(&relative)?, kind, size));
    }
    // The largest file starts first, so that the others are done beside it.
    listing.sort_by_key(|(_, _, size)| Reverse(*size));
    let described = threads::map(&listing, |(name, kind, _)| describe(name, kind));
    let (mut entries, mut found) = (Entries::new(), BTreeSet::new());
    for ((name, ..), description) in listing.into_iter().zip(described) {
        let (entry, is_found) = description?;
        if is_found {
            found.insert(name.clone());
        }
        entries.insert(name, entry);
    }
    Ok((entries, found))
}

impl Manifest {
    /// Describes a finished tree, and makes its files read-only, all with one time.
    pub fn seal(tree: &Path, prefix: &Path, isolation: Isolation) -> Result<Self> {
        let prefix = text(prefix)?;
        let (entries, relocate) = survey(tree, &prefix)?;
        for (name, entry) in &entries {
            let path = tree.join(name);
            match entry {
                Entry::File(_) => files::set_mode(&path, 0o444)?,
                Entry::Folder | Entry::Program(_) => files::set_mode(&path, 0o555)?,
                Entry::Link(_) => {}
            }
            files::set_time_to_epoch(&path)?;
            if let Entry::File(digest) | Entry::Program(digest) = entry {
                sealed::remember(&fs::symlink_metadata(&path)?, *digest);
            }
        }
        Ok(Self {
            isolation,
            prefix,
            relocate,
            entries,
        })
    }

    /// The output's name, which depends on its file tree alone.
    pub fn digest(&self) -> OutputId {
        OutputId::new(Digest::of_value(&self.entries))
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        let files = self
            .entries
            .iter()
            .filter(|(_, entry)| matches!(entry, Entry::File(_) | Entry::Program(_)));
        files.map(|(name, _)| name.as_str())
    }
}

/// One way in which a tree is not as expected.
#[derive(Serialize)]
pub struct Difference {
    pub path: String,
    pub change: Change,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Missing,
    Added,
    Changed,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let change = match self.change {
            Change::Missing => "is missing",
            Change::Added => "was added",
            Change::Changed => "differs",
        };
        write!(f, "{} {change}", self.path)
    }
}

pub fn differences(expected: &Entries, actual: &Entries) -> Vec<Difference> {
    let names: BTreeSet<&String> = expected.keys().chain(actual.keys()).collect();
    let mut differences = Vec::new();
    for name in names {
        let change = match (expected.get(name), actual.get(name)) {
            (old, new) if old == new => continue,
            (None, _) => Change::Added,
            (_, None) => Change::Missing,
            _ => Change::Changed,
        };
        differences.push(Difference {
            path: name.clone(),
            change,
        });
    }
    differences
}
