//! The store: immutable outputs, and the records that lead from keys to them.

pub mod archive;
pub mod manifest;
mod merge;

pub use merge::merge;

use crate::{
    digest::Digest,
    files,
    root::{Area, Root, state},
};
use anyhow::{Context, Error, Result, bail};
use fs_err as fs;
use manifest::{Isolation, Manifest};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{
    collections::BTreeMap,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// A tree of files with its description.
pub struct Output {
    pub tree: PathBuf,
    pub manifest: Manifest,
}

impl Output {
    /// The content of a text file, naming `prefix` in place of the prefix that it was built for.
    pub fn relocated(&self, name: &str, prefix: &Path) -> Result<Vec<u8>> {
        let content = fs::read(self.tree.join(name))?;
        let old = self.manifest.prefix.as_bytes();
        let new = prefix.as_os_str().as_bytes();
        Ok(files::replace_literal(&content, old, new).unwrap_or(content))
    }

    /// Rehashes the tree, and says how it is no longer the output called `name`.
    pub fn damage(&self, name: Digest) -> Result<Vec<String>> {
        let (actual, relocate) = manifest::survey(&self.tree, &self.manifest.prefix)?;
        let changes = manifest::differences(&self.manifest.entries, &actual);
        if self.manifest.digest() != name
            || changes.is_empty() && relocate != self.manifest.relocate
        {
            return Ok(vec!["its manifest was changed".into()]);
        }
        Ok(changes.iter().map(ToString::to_string).collect())
    }
}

/// What a key was found to give. Records outlive the outputs they name.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    pub version: String,
    pub output: Digest,
    /// A digest of the checks that the output passed.
    pub checks: Digest,
    /// How the output was made.
    #[serde(default)]
    pub provenance: serde_json::Value,
}

/// What the latest build of a package was made from, to explain the next one.
#[derive(Serialize, Deserialize)]
pub struct History {
    pub inputs: BTreeMap<String, String>,
}

#[derive(Clone, Copy)]
pub struct Store<'a> {
    pub root: &'a Root,
}

impl<'a> Store<'a> {
    pub fn new(root: &'a Root) -> Self {
        Self { root }
    }

    pub fn tree(&self, output: Digest) -> PathBuf {
        self.root.area(Area::Store).join(output.to_string())
    }

    fn manifest_path(&self, output: Digest) -> PathBuf {
        self.tree(output).with_extension("json")
    }

    pub fn has(&self, output: Digest) -> bool {
        self.tree(output).is_dir() && self.manifest_path(output).is_file()
    }

    /// Whether the output is here, and was built with the isolation that the root asks for.
    pub fn offers(&self, output: Digest) -> Result<bool> {
        let least = self.root.least_isolation;
        Ok(self.has(output)
            && (least == Isolation::Environment
                || self.output(output)?.manifest.isolation >= least))
    }

    pub fn output(&self, output: Digest) -> Result<Output> {
        let tree = self.tree(output);
        let manifest = state::read(&self.manifest_path(output))?.filter(|_| tree.is_dir());
        let manifest = manifest.with_context(|| format!("the store has no {}", tree.display()))?;
        Ok(Output { tree, manifest })
    }

    /// An output that is about to be vouched for, and so is rehashed.
    pub fn intact(&self, output: Digest) -> Result<Output> {
        let found = self.output(output)?;
        if let Some(problem) = found.damage(output)?.first() {
            bail!(
                "{} has changed: {problem}\nhint: run `rocbuild verify --repair`",
                found.tree.display()
            );
        }
        Ok(found)
    }

    /// Moves a sealed tree into the store. It appears by one rename, after its manifest.
    pub fn publish(&self, output: &Output) -> Result<Digest> {
        let digest = output.manifest.digest();
        let tree = self.tree(digest);
        // Bytes that a stronger sandbox has given keep that credit.
        if !self
            .output(digest)
            .is_ok_and(|old| old.manifest.isolation > output.manifest.isolation)
        {
            state::write(&self.manifest_path(digest), &output.manifest)?;
        }
        // A folder must be writable to be moved to another parent.
        files::set_mode(&output.tree, 0o755)?;
        match fs::rename(&output.tree, &tree) {
            Ok(()) => files::set_mode(&tree, 0o555)?,
            // The same files are there already.
            Err(_) if tree.is_dir() => {}
            Err(error) => return Err(error.into()),
        }
        Ok(digest)
    }

    /// Takes an output out of the store by one rename, then deletes it.
    pub fn delete(&self, output: Digest) -> Result<()> {
        let (tree, scratch) = (self.tree(output), self.root.scratch()?);
        if tree.exists() {
            files::set_mode(&tree, 0o755)?;
            fs::rename(tree, scratch.path().join("deleted"))?;
        }
        files::remove(&self.manifest_path(output))
    }

    /// Every output that has a tree or a manifest.
    pub fn outputs(&self) -> Result<std::collections::BTreeSet<Digest>> {
        let paths = files::children(&self.root.area(Area::Store))?;
        Ok(paths
            .iter()
            .filter_map(|path| path.file_stem()?.to_str()?.parse().ok())
            .collect())
    }

    fn record_path(&self, key: Digest) -> PathBuf {
        self.root.area(Area::Records).join(format!("{key}.json"))
    }

    pub fn record(&self, key: Digest) -> Result<Option<Record>> {
        state::read(&self.record_path(key))
    }

    /// The key's record, if its output is still here.
    pub fn find(&self, key: Digest) -> Result<Option<Record>> {
        let Some(record) = self.record(key)? else {
            return Ok(None);
        };
        Ok(self.offers(record.output)?.then_some(record))
    }

    pub fn register(&self, key: Digest, record: &Record) -> Result<()> {
        state::write(&self.record_path(key), record)
    }

    /// The records and histories that cannot be read.
    pub fn damaged_records(&self) -> Result<Vec<(PathBuf, Error)>> {
        fn unreadable<T: DeserializeOwned>(folder: PathBuf) -> Result<Vec<(PathBuf, Error)>> {
            let paths = files::children(&folder)?.into_iter();
            let records = paths.filter(|path| path.extension().is_some_and(|end| end == "json"));
            let fault = |path: PathBuf| state::read::<T>(&path).err().map(|error| (path, error));
            Ok(records
                .filter_map(fault)
                .filter(|(_, error)| state::is_damaged(error))
                .collect())
        }
        let mut damaged = unreadable::<Record>(self.root.area(Area::Records))?;
        damaged.extend(unreadable::<History>(self.root.area(Area::History))?);
        Ok(damaged)
    }

    fn history_path(&self, name: &str) -> PathBuf {
        self.root.area(Area::History).join(format!("{name}.json"))
    }

    pub fn history(&self, name: &str) -> Result<Option<History>> {
        state::read(&self.history_path(name))
    }

    pub fn remember(&self, name: &str, history: &History) -> Result<()> {
        state::write(&self.history_path(name), history)
    }
}
