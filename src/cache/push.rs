//! Signs outputs and puts them in a cache.

use super::{
    backend::Backend,
    entry::{self, Archive, Claim, Entry},
};
use crate::{
    digest::Digest,
    event::{self, Task},
    plan::Plan,
    root::{Scratch, state},
    store::{Record, Store, archive, manifest::Isolation},
};
use anyhow::{Context, Result, ensure};
use fs_err as fs;
use minisign::{PublicKey, SecretKey};
use serde::Serialize;
use std::collections::BTreeSet;

#[derive(Default, Serialize)]
pub struct Pushed {
    pub pushed: Vec<String>,
    pub present: Vec<String>,
    /// Packages for which the cache has other bytes under the same key.
    pub conflicts: Vec<String>,
    /// Packages that were built against one of those, and would not fit the cache's copy of it.
    pub withheld: Vec<String>,
}

pub struct Pusher<'a> {
    pub backend: &'a Backend,
    pub secret: &'a SecretKey,
    pub store: Store<'a>,
    /// Whether to replace other keys' signatures with this one's.
    pub resign: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Empty,
    /// The same output, but unsigned or damaged.
    Broken,
    Filled,
    /// The same output, signed by another key.
    Foreign,
    Taken(Digest),
}

impl Slot {
    fn is_done(self) -> bool {
        matches!(self, Self::Filled | Self::Foreign)
    }
}

impl Pusher<'_> {
    /// Pushes every package of the plan that the store has.
    pub fn push(&self, plan: &Plan) -> Result<Pushed> {
        for node in plan.installed().into_iter().map(|index| &plan.nodes[index]) {
            ensure!(
                node.package.external.is_some() || self.store.find(node.key)?.is_some(),
                "{} has not been built with these options\nhint: run `rocbuild install` with them first",
                node.package
            );
        }
        let records: Vec<_> = plan
            .nodes
            .iter()
            .map(|node| self.store.record(node.key))
            .collect::<Result<_>>()?;
        for record in records
            .iter()
            .flatten()
            .filter(|record| self.store.has(record.output))
        {
            let isolation = self.store.output(record.output)?.manifest.isolation;
            ensure!(
                isolation == Isolation::Namespaces,
                "{} {} was built with isolation `{isolation}`, so no other machine would get its bytes\n\
                 hint: run `rocbuild install --isolation namespaces` on a host that has them",
                record.name,
                record.version
            );
        }
        let (mut outcome, mut refused) = (Pushed::default(), BTreeSet::new());
        for (index, node) in plan.nodes.iter().enumerate() {
            let Some(record) = records[index]
                .as_ref()
                .filter(|record| self.store.has(record.output))
            else {
                continue;
            };
            if !plan.present_in_build(index).is_disjoint(&refused) {
                event::status(format!(
                    "withheld: {} was built against what was refused",
                    node.package
                ));
                outcome.withheld.push(node.package.name.clone());
                continue;
            }
            // With the build key too, a cache gives early cutoff.
            let build_key = plan.build_key(index, |other| Some(records[other].as_ref()?.output));
            let keys: Vec<_> = build_key.into_iter().chain([node.key]).collect();
            let package = &node.package;
            let list = match self
                .push_one(&keys, record)
                .with_context(|| format!("cannot push {package} to {}", self.backend.label))?
            {
                Slot::Taken(other) => {
                    event::status(format!(
                        "refused: {package} is not reproducible: under the same key, the cache has output {other} and this store {}",
                        record.output
                    ));
                    refused.insert(index);
                    &mut outcome.conflicts
                }
                Slot::Foreign => {
                    event::warn(format!(
                        "the cache has {package} signed by another key; --resign replaces that signature"
                    ));
                    &mut outcome.present
                }
                Slot::Filled => &mut outcome.present,
                Slot::Empty | Slot::Broken => &mut outcome.pushed,
            };
            list.push(package.name.clone());
        }
        Ok(outcome)
    }

    /// Returns the state that the cache was found in.
    fn push_one(&self, keys: &[Digest], record: &Record) -> Result<Slot> {
        let slots: Vec<Slot> = keys
            .iter()
            .map(|key| self.inspect(*key, record))
            .collect::<Result<_>>()?;
        if let Some(taken) = slots.iter().find(|slot| matches!(slot, Slot::Taken(_))) {
            return Ok(*taken);
        }
        if slots.iter().all(|slot| slot.is_done()) {
            return Ok(if slots.contains(&Slot::Foreign) {
                Slot::Foreign
            } else {
                Slot::Filled
            });
        }
        let _task = Task::start(format!("pushing {} {}", record.name, record.version));
        let (output, scratch) = (
            self.store.intact(record.output)?,
            self.store.root.scratch()?,
        );
        let file = scratch.path().join("archive");
        let mut encoder = archive::zstd_encoder(fs::File::create(&file)?)?;
        archive::write_tar(&output.tree, "output".as_ref(), &mut encoder)?;
        encoder.finish()?;
        let archive = Archive {
            sha256: Digest::of_file(&file)?,
            size: fs::metadata(&file)?.len(),
        };
        // The archive goes first, so that no entry ever names one that is not there.
        self.backend.put(&archive.name(), &file, true)?;
        for (key, slot) in keys.iter().zip(slots).filter(|(_, slot)| !slot.is_done()) {
            let (isolation, prefix) = (output.manifest.isolation, output.manifest.prefix.clone());
            let entry = Entry {
                key: *key,
                record: record.clone(),
                isolation,
                prefix,
                archive,
            };
            if !self.write(&entry, slot == Slot::Broken, &scratch)?
                && let taken @ Slot::Taken(_) = self.inspect(*key, record)?
            {
                return Ok(taken);
            }
        }
        Ok(Slot::Empty)
    }

    fn inspect(&self, key: Digest, record: &Record) -> Result<Slot> {
        let Some(claim) = Claim::fetch(self.backend, key)? else {
            return Ok(Slot::Empty);
        };
        let entry: Entry = match state::decode(&claim.text, &entry::name(key)) {
            Err(error) if state::is_damaged(&error) => return Ok(Slot::Broken),
            entry => entry?,
        };
        let own = [PublicKey::from_secret_key(self.secret)?];
        let is_own = claim
            .signature()
            .ok()
            .map(|signature| signature.keynum() == own[0].keynum());
        if entry.key != key || is_own == Some(true) && claim.verify(key, &own).is_err() {
            return Ok(Slot::Broken);
        }
        if entry.record.output != record.output {
            return Ok(Slot::Taken(entry.record.output));
        }
        let is_whole = self.backend.size(&entry.archive.name())? == Some(entry.archive.size);
        Ok(match is_own.filter(|_| is_whole) {
            Some(true) => Slot::Filled,
            // There are those who trust that signature.
            Some(false) if !self.resign => Slot::Foreign,
            _ => Slot::Broken,
        })
    }

    /// Returns false if someone else wrote the entry first.
    fn write(&self, entry: &Entry, replace: bool, scratch: &Scratch) -> Result<bool> {
        let (text, file) = (state::encode(entry)?, scratch.path().join("entry"));
        let Record {
            name,
            version,
            output,
            ..
        } = &entry.record;
        let comment = format!("{name} {version} key:{} output:{output}", entry.key);
        let signature = minisign::sign(
            None,
            self.secret,
            &*text,
            Some(&comment),
            Some("signed by rocbuild"),
        )?;
        fs::write(&file, text)?;
        if !self.backend.put(&entry::name(entry.key), &file, replace)? {
            return Ok(false);
        }
        fs::write(&file, signature.to_bytes())?;
        self.backend
            .put(&entry::signature_name(entry.key), &file, true)
    }
}
