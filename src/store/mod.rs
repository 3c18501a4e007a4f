//! The store: immutable outputs, and the records that lead from keys to them.

pub mod archive;
pub mod compare;
pub mod interpreter;
pub mod manifest;
mod merge;
mod output;
mod salvage;
mod sealed;

pub use merge::merge;
pub use output::Output;

use crate::{
    diagnostic::{Hint, rocbuild},
    digest::{
        Digest,
        key::{OutputId, RecordKey},
    },
    files,
    root::{Area, Isolation, Root, state},
};
use anyhow::{Context, Error, Result, bail};
use compare::Digests;
use fs_err as fs;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
    path::{Path, PathBuf},
};

/// What a key was found to give. Records outlive the outputs they name.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    pub version: String,
    pub output: OutputId,
    /// A digest of the checks that the output passed.
    pub checks: Digest,
    /// How the output was made.
    #[serde(default)]
    pub provenance: serde_json::Value,
    /// The public keys that signed this output, or an output that it was built against. Empty if all
    /// of those were built in this root.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub signers: BTreeSet<Signer>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Signer {
    pub key: String,
    /// Whether the user named the key with `--trust`, and not only a project file.
    pub is_users_own: bool,
}

impl Record {
    /// The output of the named dependency that this record's build saw, if the provenance says.
    pub fn built_against(&self, package: &str) -> Option<OutputId> {
        let seen = self
            .provenance
            .pointer("/predicate/buildDefinition/resolvedDependencies")?;
        let entry = seen
            .as_array()?
            .iter()
            .find(|entry| entry["name"] == package)?;
        entry["digest"]["rocbuildOutput"].as_str()?.parse().ok()
    }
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

    pub fn tree(&self, output: OutputId) -> PathBuf {
        self.root.area(Area::Store).join(output.to_string())
    }

    fn manifest_path(&self, output: OutputId) -> PathBuf {
        self.tree(output).with_extension("json")
    }

    pub fn has(&self, output: OutputId) -> bool {
        self.tree(output).is_dir()
            && self.manifest_path(output).is_file()
            && !self.is_condemned(output)
    }

    fn condemned_path(&self, output: OutputId) -> PathBuf {
        self.tree(output).with_extension("damaged")
    }

    /// Makes a damaged output count as missing. Its files stay until a sound copy replaces them.
    pub fn condemn(&self, output: OutputId) -> Result<()> {
        files::write_atomically(&self.condemned_path(output), "")
    }

    pub fn is_condemned(&self, output: OutputId) -> bool {
        self.condemned_path(output).exists()
    }

    /// Whether the output is here, and was built with the isolation that the root asks for.
    pub fn offers(&self, output: OutputId) -> Result<bool> {
        if !self.has(output) {
            return Ok(false);
        }
        let least = self.root.least_isolation;
        // Every output meets the weakest level, so its manifest need not be read.
        if least == Isolation::Environment {
            return Ok(true);
        }
        Ok(self.output(output)?.manifest.isolation >= least)
    }

    pub fn output(&self, output: OutputId) -> Result<Output> {
        let tree = self.tree(output);
        let manifest = state::read(&self.manifest_path(output))?.filter(|_| tree.is_dir());
        let manifest = manifest.with_context(|| format!("the store has no {}", tree.display()))?;
        Ok(Output { tree, manifest })
    }

    /// An output, rehashed to make sure that it has not changed. For signing and packing.
    pub fn intact(&self, output: OutputId) -> Result<Output> {
        let found = self.output(output)?;
        ensure_none(&found.damage(output)?, &found.tree)?;
        Ok(found)
    }

    /// Fails if a file that would be linked from this output has been edited or lost.
    pub fn ensure_unedited(&self, output: &Output, digests: &mut Digests) -> Result<()> {
        let changes = compare::expected_entries(&output.tree, &output.manifest.entries, digests);
        ensure_none(&changes, &output.tree)
    }

    /// Moves a sealed tree into the store. It appears by one rename, after its manifest.
    pub fn publish(&self, output: &Output) -> Result<OutputId> {
        let id = output.manifest.digest();
        let tree = self.tree(id);
        files::sync_tree(&output.tree)?;
        // A tree with no manifest was being deleted, and may lack files.
        if tree.is_dir() && !self.manifest_path(id).exists() {
            self.condemn(id)?;
        }
        let is_replacement = self.is_condemned(id);
        // If a build with stronger isolation gave the same files, its manifest stays.
        let has_stronger = self
            .output(id)
            .is_ok_and(|old| old.manifest.isolation > output.manifest.isolation);
        if is_replacement || !has_stronger {
            state::write(&self.manifest_path(id), &output.manifest)?;
        }
        // A folder must be writable to be moved to another parent.
        files::set_mode(&output.tree, 0o755)?;
        if is_replacement {
            files::replace_tree(&output.tree, &tree)?;
            files::set_mode(&tree, 0o555)?;
            files::remove(&self.condemned_path(id))?;
        } else {
            match fs::rename(&output.tree, &tree) {
                Ok(()) => files::set_mode(&tree, 0o555)?,
                // The same files are there already.
                Err(_) if tree.is_dir() => {}
                Err(error) => return Err(error.into()),
            }
        }
        files::sync_folder(&self.root.area(Area::Store))?;
        Ok(id)
    }

    pub fn delete(&self, output: OutputId) -> Result<()> {
        files::discard(&self.tree(output), || {
            files::remove(&self.manifest_path(output))?;
            files::remove(&self.condemned_path(output))
        })
    }

    /// Every output that has a tree or a manifest.
    pub fn outputs(&self) -> Result<BTreeSet<OutputId>> {
        let paths = files::children(&self.root.area(Area::Store))?;
        Ok(paths
            .iter()
            .filter_map(|path| path.file_stem()?.to_str()?.parse().ok())
            .collect())
    }

    fn record_path(&self, key: RecordKey) -> PathBuf {
        self.root.area(Area::Records).join(format!("{key}.json"))
    }

    /// A record counts as missing if one of its signers is not trusted now.
    pub fn record(&self, key: impl Into<RecordKey>) -> Result<Option<Record>> {
        let record: Option<Record> = state::read(&self.record_path(key.into()))?;
        Ok(record.filter(|record| record.signers.iter().all(|signer| self.trusts(signer))))
    }

    /// A command that names no key trusts the keys that the user has given to `--trust` before.
    fn trusts(&self, signer: &Signer) -> bool {
        let named = &self.root.trusted_keys;
        named.contains(&signer.key) || (named.is_empty() && signer.is_users_own)
    }

    /// The key's record, if its output is still here.
    pub fn find(&self, key: impl Into<RecordKey>) -> Result<Option<Record>> {
        let Some(record) = self.record(key)? else {
            return Ok(None);
        };
        Ok(self.offers(record.output)?.then_some(record))
    }

    pub fn register(&self, key: impl Into<RecordKey>, record: &Record) -> Result<()> {
        state::write(&self.record_path(key.into()), record)
    }

    /// The records and histories that cannot be read.
    pub fn damaged_records(&self) -> Result<Vec<(PathBuf, Error)>> {
        let mut damaged = unreadable::<Record>(&self.root.area(Area::Records))?;
        damaged.extend(unreadable::<History>(&self.root.area(Area::History))?);
        Ok(damaged)
    }

    fn history_path(&self, name: &str) -> PathBuf {
        self.root.area(Area::History).join(format!("{name}.json"))
    }

    pub fn history(&self, name: &str) -> Result<Option<History>> {
        state::read_if_sound(&self.history_path(name))
    }

    pub fn remember(&self, name: &str, history: &History) -> Result<()> {
        state::write(&self.history_path(name), history)
    }
}

fn ensure_none(changes: &[impl Display], tree: &Path) -> Result<()> {
    if let Some(problem) = changes.first() {
        bail!(
            diagnostic!("{} has changed: {problem}", tree.display())
                .hint(Hint::run("run {}", rocbuild("verify").switch("repair")))
        );
    }
    Ok(())
}

/// The JSON files in `folder` whose content is not a `T`.
fn unreadable<T: DeserializeOwned>(folder: &Path) -> Result<Vec<(PathBuf, Error)>> {
    let mut damaged = Vec::new();
    for path in files::children(folder)? {
        if path
            .extension()
            .is_some_and(|extension| extension == "json")
            && let Err(error) = state::read::<T>(&path)
            && state::is_damaged(&error)
        {
            damaged.push((path, error));
        }
    }
    Ok(damaged)
}
