//! What an output holds.

use crate::{digest::Digest, files};
use anyhow::{Context, Result, bail};
use fs_err as fs;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    os::unix::fs::PermissionsExt,
    path::Path,
};

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub isolation: Isolation,
    /// The prefix that the output was built for.
    pub prefix: String,
    /// The text files that name that prefix.
    pub relocate: BTreeSet<String>,
    pub entries: BTreeMap<String, Entry>,
}

/// How well the build was kept apart from its host, weakest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Isolation {
    Namespaces,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Entry {
    Folder,
    File(Digest),
    Program(Digest),
    Link(String),
}

impl Manifest {
    /// Makes the files of a finished tree read-only and timeless, and describes them.
    pub fn seal(tree: &Path, prefix: &Path, isolation: Isolation) -> Result<Self> {
        let text = |path: &Path| {
            path.to_str()
                .map(str::to_owned)
                .with_context(|| format!("{path:?} is not a UTF-8 name"))
        };
        let (prefix, mut relocate, mut entries) = (text(prefix)?, BTreeSet::new(), BTreeMap::new());
        for (relative, kind) in files::walk(tree)? {
            let (path, name) = (tree.join(&relative), text(&relative)?);
            let entry = if kind.is_dir() {
                files::set_mode(&path, 0o555)?;
                Entry::Folder
            } else if kind.is_symlink() {
                Entry::Link(text(&fs::read_link(&path)?)?)
            } else if kind.is_file() {
                let executable = fs::metadata(&path)?.permissions().mode() & 0o100 != 0;
                files::set_mode(&path, if executable { 0o555 } else { 0o444 })?;
                let content = files::map(&path)?;
                if !content.contains(&0)
                    && memchr::memmem::find(&content, prefix.as_bytes()).is_some()
                {
                    relocate.insert(name.clone());
                }
                let digest = Digest::of(&*content);
                if executable { Entry::Program(digest) } else { Entry::File(digest) }
            } else {
                bail!("{name} is neither a file, a folder nor a link");
            };
            files::set_time_to_epoch(&path)?;
            entries.insert(name, entry);
        }
        Ok(Self { isolation, prefix, relocate, entries })
    }

    /// The output's name, which depends on its file tree alone.
    pub fn digest(&self) -> Digest {
        Digest::of_value(&self.entries)
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        let files =
            self.entries.iter().filter(|(_, e)| matches!(e, Entry::File(_) | Entry::Program(_)));
        files.map(|(name, _)| name.as_str())
    }
}
