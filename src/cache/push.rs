//! Signs outputs and puts them in a cache.

use super::{
    backend::Backend,
    entry::{self, Archive, CacheEntry, Claim},
    marker,
};
use crate::{
    diagnostic::{
        Diagnostic, Hint,
        event::{self, Task},
        rocbuild,
    },
    digest::{
        Digest,
        key::{BuildKey, InputKey, OutputId, RecordKey},
    },
    plan::{NodeMap, Plan},
    root::{Isolation, Scratch, state},
    store::{Output, Record, Store, archive},
    text,
};
use anyhow::{Context, Result, bail, ensure};
use fs_err as fs;
use minisign::{PublicKey, SecretKey};
use serde::Serialize;
use std::{collections::BTreeSet, path::Path};

/// How often an entry is written before the push gives up on reading it back.
pub(super) const WRITE_ROUNDS: usize = 4;

#[derive(Default, Serialize)]
pub struct Pushed {
    pub pushed: Vec<String>,
    pub present: Vec<String>,
    /// Packages for which the cache has other bytes under the same key.
    pub conflicts: Vec<String>,
    /// Packages that were built against a conflicting package, and would not fit the cache's copy.
    pub withheld: Vec<String>,
}

pub struct Pusher<'a> {
    pub backend: &'a Backend,
    pub secret: &'a SecretKey,
    pub store: Store<'a>,
    /// Whether to replace other keys' signatures with this one's.
    pub resign: bool,
}

/// What a cache holds under one key, compared with the output that is being pushed.
#[derive(Clone, Copy, PartialEq)]
enum SlotState {
    Empty,
    /// The same output, but unsigned or damaged.
    Broken,
    /// The same output, signed by this key.
    Filled,
    /// The same output, signed by another key.
    Foreign,
    /// Another output.
    Taken(OutputId),
}

/// What became of one package.
enum Upload {
    Done,
    AlreadyPresent,
    SignedByAnother,
    Conflict(OutputId),
}

impl Pusher<'_> {
    /// Pushes every package of the plan that the store has.
    pub fn push(&self, plan: &Plan) -> Result<Pushed> {
        self.check_built(plan)?;
        let records = self.records(plan)?;
        self.check_isolation(plan, &records)?;
        let mut outcome = Pushed::default();
        let mut refused = BTreeSet::new();
        for id in plan.ids() {
            let Some(record) = &records[id] else {
                continue;
            };
            if !self.store.has(record.output) {
                continue;
            }
            let package = plan.package(id);
            let name = package.name.clone();
            if !plan.present_in_build(id).is_disjoint(&refused) {
                event::status(format!(
                    "withheld: {package} was built against what was refused"
                ));
                outcome.withheld.push(name);
                continue;
            }
            let build_key = plan.build_key(id, |other| Some(records[other].as_ref()?.output));
            let upload = self
                .push_one(build_key, plan.nodes[id].key, record)
                .with_context(|| format!("cannot push {package} to {}", self.backend.label))?;
            match upload {
                Upload::Done => outcome.pushed.push(name),
                Upload::AlreadyPresent => outcome.present.push(name),
                Upload::SignedByAnother => {
                    event::warn(format!(
                        "the cache has {package} signed by another key; --resign replaces that signature"
                    ));
                    outcome.present.push(name);
                }
                Upload::Conflict(other) => {
                    event::status(format!(
                        "refused: {package} is not reproducible: \
                         under the same key, the cache has output {other} and this store {}",
                        record.output
                    ));
                    refused.insert(id);
                    outcome.conflicts.push(name);
                }
            }
        }
        marker::ensure_present(self.backend, &self.store.root.scratch()?)
            .with_context(|| format!("cannot push to {}", self.backend.label))?;
        Ok(outcome)
    }

    fn check_built(&self, plan: &Plan) -> Result<()> {
        for id in plan.installed() {
            let package = plan.package(id);
            ensure!(
                package.external.is_some() || self.store.find(plan.nodes[id].key)?.is_some(),
                diagnostic!("{package} has not been built with these options").hint(Hint::run(
                    "run {} first",
                    rocbuild("install").same_packages()
                ))
            );
        }
        Ok(())
    }

    fn records(&self, plan: &Plan) -> Result<NodeMap<Option<Record>>> {
        let mut records = plan.map_nodes(|_| None);
        for id in plan.ids() {
            records[id] = self.store.record(plan.nodes[id].key)?;
        }
        Ok(records)
    }

    fn check_isolation(&self, plan: &Plan, records: &NodeMap<Option<Record>>) -> Result<()> {
        for id in plan.ids() {
            if let Some(record) = &records[id]
                && self.store.has(record.output)
            {
                let Record { name, version, .. } = record;
                let isolation = self.store.output(record.output)?.manifest.isolation;
                ensure!(
                    isolation == Isolation::Namespaces,
                    diagnostic!(
                        "{name} {version} was built with isolation `{isolation}`, \
                         so no other machine would get its bytes"
                    )
                    .hint(Hint::run(
                        "run {} on a host that has them",
                        rocbuild("install")
                            .same_packages()
                            .flag("isolation", "namespaces")
                    ))
                );
            }
        }
        Ok(())
    }

    /// The entry goes under both keys. The build key lets other machines skip a rebuild when a
    /// changed dependency gives the same bytes.
    fn push_one(
        &self,
        build_key: Option<BuildKey>,
        input_key: InputKey,
        record: &Record,
    ) -> Result<Upload> {
        let mut to_write = Vec::new();
        let mut if_nothing_to_write = Upload::AlreadyPresent;
        let build_key = build_key.map(RecordKey::from);
        for key in build_key.into_iter().chain([input_key.into()]) {
            match self.inspect(key, record)? {
                SlotState::Taken(other) => return Ok(Upload::Conflict(other)),
                state @ (SlotState::Empty | SlotState::Broken) => to_write.push((key, state)),
                SlotState::Foreign => if_nothing_to_write = Upload::SignedByAnother,
                SlotState::Filled => {}
            }
        }
        if to_write.is_empty() {
            return Ok(if_nothing_to_write);
        }

        let _task = Task::start(format!("pushing {} {}", record.name, record.version));
        let output = self.store.intact(record.output)?;
        let scratch = self.store.root.scratch()?;
        // The archive goes first, so that no entry ever names one that is not there.
        let archive = self.put_archive(&output.tree, &scratch)?;
        for (key, state) in to_write {
            let entry = CacheEntry {
                key,
                record: shareable(record),
                isolation: output.manifest.isolation,
                prefix: output.manifest.prefix.clone(),
                archive,
            };
            if let Some(other) = self.fill(&entry, &output, state, &scratch)? {
                return Ok(Upload::Conflict(other));
            }
        }
        Ok(Upload::Done)
    }

    /// Writes an entry until the cache is seen to have it signed, or returns the output that is there
    /// in its place. A write may be refused though it was stored, or be overwritten by another push.
    fn fill(
        &self,
        entry: &CacheEntry,
        output: &Output,
        mut state: SlotState,
        scratch: &Scratch,
    ) -> Result<Option<OutputId>> {
        for _ in 0..WRITE_ROUNDS {
            self.write(entry, state == SlotState::Broken, scratch)?;
            state = self.inspect(entry.key, &entry.record)?;
            match state {
                SlotState::Taken(other) => return Ok(Some(other)),
                SlotState::Filled | SlotState::Foreign => return Ok(None),
                SlotState::Empty | SlotState::Broken => {}
            }
            // A prune may have taken the archive for an older entry's.
            if self.backend.size(&entry.archive.name())?.is_none() {
                self.put_archive(&output.tree, scratch)?;
            }
        }
        bail!(not_given_back())
    }

    pub(super) fn put_archive(&self, tree: &Path, scratch: &Scratch) -> Result<Archive> {
        let file = scratch.path().join("archive");
        let mut encoder = archive::zstd_encoder(fs::File::create(&file)?)?;
        archive::write_tar(tree, "output".as_ref(), &mut encoder)?;
        encoder.finish()?;
        let archive = Archive {
            sha256: Digest::of_file(&file)?,
            size: fs::metadata(&file)?.len(),
        };
        self.backend.put(&archive.name(), &file, true)?;
        Ok(archive)
    }

    fn inspect(&self, key: RecordKey, record: &Record) -> Result<SlotState> {
        let Some(claim) = Claim::fetch(self.backend, key)? else {
            return Ok(SlotState::Empty);
        };
        let entry: CacheEntry = match state::decode(&claim.text, &entry::name(key)) {
            Err(error) if state::is_damaged(&error) => return Ok(SlotState::Broken),
            entry => entry?,
        };
        let own_key = PublicKey::from_secret_key(self.secret)?;
        let signature = claim.signature().ok();
        let is_own = signature
            .as_ref()
            .is_some_and(|signature| signature.keynum() == own_key.keynum());
        if entry.key != key || (is_own && claim.verify(key, &[own_key]).is_err()) {
            return Ok(SlotState::Broken);
        }
        if entry.record.output != record.output {
            return Ok(SlotState::Taken(entry.record.output));
        }
        let is_whole = self.backend.size(&entry.archive.name())? == Some(entry.archive.size);
        if !is_whole || signature.is_none() {
            return Ok(SlotState::Broken);
        }
        if is_own {
            return Ok(SlotState::Filled);
        }
        // Some users trust only the other key, so its signature stays unless --resign is given.
        if self.resign {
            Ok(SlotState::Broken)
        } else {
            Ok(SlotState::Foreign)
        }
    }

    fn write(&self, entry: &CacheEntry, replace: bool, scratch: &Scratch) -> Result<()> {
        let Record {
            name,
            version,
            output,
            ..
        } = &entry.record;
        let comment = format!("{name} {version} key:{} output:{output}", entry.key);
        let text = state::encode(entry)?;
        self.put_signed(&entry::name(entry.key), &text, &comment, replace, scratch)
    }

    /// Unless `replace`, an entry that someone else wrote first stays.
    pub(super) fn put_signed(
        &self,
        name: &str,
        text: &[u8],
        comment: &str,
        replace: bool,
        scratch: &Scratch,
    ) -> Result<()> {
        let file = scratch.path().join("entry");
        let signature = minisign::sign(
            None,
            self.secret,
            text,
            Some(comment),
            Some("signed by rocbuild"),
        )?;
        fs::write(&file, text)?;
        if !self.backend.put(name, &file, replace)? {
            return Ok(());
        }
        fs::write(&file, signature.to_bytes())?;
        self.backend
            .put(&entry::signature_name(name), &file, true)?;
        Ok(())
    }
}

pub(super) fn not_given_back() -> Diagnostic {
    diagnostic!("the cache does not give back the entry that was written")
        .hint("a push needs the right to read too")
}

/// The record without what only this root should know. Older releases left some credentials in the
/// URLs of sources.
fn shareable(record: &Record) -> Record {
    let mut record = record.clone();
    record.signers.clear();
    let resources = record
        .provenance
        .pointer_mut("/predicate/buildDefinition/resolvedDependencies");
    for resource in resources
        .and_then(|it| it.as_array_mut())
        .into_iter()
        .flatten()
    {
        if let Some(serde_json::Value::String(uri)) = resource.get_mut("uri") {
            *uri = text::without_passwords(uri).into_owned();
        }
    }
    record
}
