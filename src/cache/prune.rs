//! Deletes entries from a cache, and then the archives that no entry names.
//!
//! A bucket has no locks, so the order of steps keeps others safe. An entry goes before its
//! signature and its archive, so a reader sees a miss. A push writes its archive before its entries,
//! even if the archive is there already. So an archive that is newer than its entries may belong to
//! a push that is under way, and stays. No file is deleted that has changed since it was listed.

use super::{
    backend::Backend,
    compiles::{self, CompilesEntry},
    entry::{self, CacheEntry},
    stored_file::StoredFile,
};
use crate::{
    digest::{Digest, key::OutputId},
    root::state,
};
use anyhow::{Result, bail};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// After this long, a push that has written an archive but no entry counts as interrupted.
const LONGEST_PUSH: SignedDuration = SignedDuration::from_hours(24);

/// An entry is deleted only if it is both old enough and not needed.
pub struct Pruner<'a> {
    pub backend: &'a Backend,
    pub older_than: Option<SignedDuration>,
    /// The input keys of the packages to keep, and the variants whose compiles to keep.
    pub needed: BTreeSet<Digest>,
    pub dry_run: bool,
}

#[derive(Default, Serialize)]
pub struct Pruned {
    pub entries: Vec<PrunedEntry>,
    pub archives: usize,
    pub bytes: u64,
    /// How many entries stay.
    pub kept: usize,
}

#[derive(Serialize)]
pub struct PrunedEntry {
    pub key: Digest,
    /// The name and the version, and whether it is their compiles. Absent for a damaged entry.
    pub package: Option<String>,
}

struct Listed {
    key: Digest,
    file: StoredFile,
    /// Absent if it is damaged.
    entry: Option<Summary>,
}

/// What pruning needs of an entry of either kind.
struct Summary {
    package: String,
    archive: String,
    output: Option<OutputId>,
    /// The input key that an output was built under, or the variant that compiles are for.
    built_as: Option<Digest>,
}

impl Summary {
    fn decode(text: &[u8], name: &str) -> Result<Self> {
        if name.starts_with(compiles::FOLDER) {
            let entry: CompilesEntry = state::decode(text, name)?;
            return Ok(Self {
                package: format!("{} {} (compiles)", entry.name, entry.version),
                archive: entry.archive.name(),
                output: None,
                built_as: Some(entry.variant),
            });
        }
        let CacheEntry {
            record, archive, ..
        } = state::decode(text, name)?;
        let key = record
            .provenance
            .pointer("/predicate/buildDefinition/internalParameters/key");
        Ok(Self {
            package: format!("{} {}", record.name, record.version),
            archive: archive.name(),
            output: Some(record.output),
            built_as: key.and_then(|key| key.as_str()?.parse().ok()),
        })
    }
}

impl Pruner<'_> {
    pub fn prune(&self) -> Result<Pruned> {
        let now = Timestamp::now();
        let files = self.list_entries()?;
        let archives = self.backend.list("archives")?;
        let listed = self.read_entries(files.iter())?;
        let is_needed = self.needs(&listed);
        let by_name = BTreeMap::from_iter(files.iter().map(|file| (&file.name, file)));

        let mut pruned = Pruned::default();
        let mut in_use = BTreeSet::new();
        // For each archive, when the last of its deleted entries was written.
        let mut released = BTreeMap::<String, Timestamp>::new();
        for item in &listed {
            let age = now.duration_since(item.file.modified);
            let is_old = self.older_than.is_none_or(|limit| age > limit);
            let archive = item.entry.as_ref().map(|entry| entry.archive.clone());
            if !is_old || is_needed(item) || !self.delete(&item.file, &mut pruned)? {
                in_use.extend(archive);
                pruned.kept += 1;
                continue;
            }
            if let Some(signature) = by_name.get(&entry::signature_name(&item.file.name)) {
                self.delete(signature, &mut pruned)?;
            }
            if let Some(archive) = archive {
                let last = released.entry(archive).or_insert(item.file.modified);
                *last = item.file.modified.max(*last);
            }
            pruned.entries.push(PrunedEntry {
                key: item.key,
                package: item.entry.as_ref().map(|entry| entry.package.clone()),
            });
        }

        let later = self.list_entries()?;
        let pushed_since = later.iter().filter(|it| by_name.get(&it.name) != Some(it));
        let pushed_since = self.read_entries(pushed_since)?;
        in_use.extend(
            pushed_since
                .iter()
                .filter_map(|it| Some(it.entry.as_ref()?.archive.clone())),
        );
        for archive in archives.iter().filter(|it| is_archive(&it.name)) {
            let is_settled = now.duration_since(archive.modified) > LONGEST_PUSH
                || released
                    .get(&archive.name)
                    .is_some_and(|last| archive.modified <= *last);
            if is_settled && !in_use.contains(&archive.name) && self.delete(archive, &mut pruned)? {
                pruned.archives += 1;
            }
        }
        Ok(pruned)
    }

    fn list_entries(&self) -> Result<Vec<StoredFile>> {
        let mut files = self.backend.list("entries")?;
        files.extend(self.backend.list(compiles::FOLDER)?);
        Ok(files)
    }

    /// Fails on an entry of a later format, whose archive would otherwise seem unused.
    fn read_entries<'f>(&self, files: impl Iterator<Item = &'f StoredFile>) -> Result<Vec<Listed>> {
        let mut listed = Vec::new();
        for file in files {
            let Some(key) = key_of(&file.name) else {
                continue;
            };
            let Some(text) = entry::read(self.backend, &file.name)? else {
                // Another prune has been faster, unless the entry is only hidden from this user.
                match self.backend.denial() {
                    Some(denial) => bail!("cannot read {}: {denial}", file.name),
                    None => continue,
                }
            };
            let entry = match Summary::decode(&text, &file.name) {
                Err(error) if state::is_damaged(&error) => None,
                entry => Some(entry?),
            };
            let file = file.clone();
            listed.push(Listed { key, file, entry });
        }
        Ok(listed)
    }

    /// A package's second entry is under its build key, which no lock tells. That entry has the same
    /// output as the first, and its provenance has the input key even while the first is missing.
    fn needs(&self, listed: &[Listed]) -> impl Fn(&Listed) -> bool {
        let needed = listed.iter().filter(|it| self.needed.contains(&it.key));
        let outputs = BTreeSet::from_iter(needed.filter_map(|it| it.entry.as_ref()?.output));
        move |item| {
            let serves = |entry: &Summary| {
                entry.output.is_some_and(|output| outputs.contains(&output))
                    || entry.built_as.is_some_and(|key| self.needed.contains(&key))
            };
            self.needed.contains(&item.key) || item.entry.as_ref().is_some_and(serves)
        }
    }

    fn delete(&self, file: &StoredFile, pruned: &mut Pruned) -> Result<bool> {
        let is_deleted = self.dry_run || self.backend.delete(file)?;
        if is_deleted {
            pruned.bytes += file.size;
        }
        Ok(is_deleted)
    }
}

fn key_of(name: &str) -> Option<Digest> {
    name.split_once('/')?.1.strip_suffix(".json")?.parse().ok()
}

fn is_archive(name: &str) -> bool {
    let digest = name
        .strip_prefix("archives/")
        .and_then(|it| it.strip_suffix(".tar.zst"));
    digest.is_some_and(|digest| digest.parse::<Digest>().is_ok())
}
