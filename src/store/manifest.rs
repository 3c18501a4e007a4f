//! What an output holds.

use crate::{
    digest::{Digest, key::OutputId},
    files,
    root::Isolation,
};
use anyhow::{Context, Result, bail};
use fs_err as fs;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    os::unix::fs::PermissionsExt,
    path::Path,
};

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

/// Describes a tree as it is now. `inspect` is shown the name and content of each file.
pub fn scan(tree: &Path, mut inspect: impl FnMut(&str, &[u8])) -> Result<Entries> {
    let mut entries = Entries::new();
    for (relative, kind) in files::walk(tree)? {
        let path = tree.join(&relative);
        let name = text(&relative)?;
        let entry = if kind.is_dir() {
            Entry::Folder
        } else if kind.is_symlink() {
            Entry::Link(text(&fs::read_link(&path)?)?)
        } else if kind.is_file() {
            let content = files::map(&path)?;
            inspect(&name, &content);
            let digest = Digest::of(&*content);
            let is_executable = fs::metadata(&path)?.permissions().mode() & 0o100 != 0;
            if is_executable {
                Entry::Program(digest)
            } else {
                Entry::File(digest)
            }
        } else {
            bail!("{name} is neither a file, a folder nor a link");
        };
        entries.insert(name, entry);
    }
    Ok(entries)
}

/// A tree's entries, and which of its text files name `prefix`.
pub fn survey(tree: &Path, prefix: &str) -> Result<(Entries, BTreeSet<String>)> {
    let mut relocate = BTreeSet::new();
    let entries = scan(tree, |name, content| {
        if files::is_text(content) && memchr::memmem::find(content, prefix.as_bytes()).is_some() {
            relocate.insert(name.to_owned());
        }
    })?;
    Ok((entries, relocate))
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
