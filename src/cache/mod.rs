//! Binary caches: signed outputs that other machines install without building.

pub mod backend;
mod entry;
pub mod keys;
pub mod push;

use crate::{
    diagnostic,
    digest::Digest,
    event::{self, Task},
    host::Machine,
    plan::Package,
    source,
    store::{Output, Record, Store, manifest::Manifest},
};
use anyhow::{Context, Result, ensure};
use backend::Backend;
use entry::{Claim, Entry};
use minisign::PublicKey;
use std::{
    collections::HashSet,
    io::Read,
    sync::{Mutex, MutexGuard, PoisonError},
};

/// The caches that a run may take outputs from, in order.
#[derive(Default)]
pub struct Caches {
    backends: Vec<Backend>,
    trusted: Vec<PublicKey>,
    /// Keys that a cache has nothing good for; with no key, a cache that cannot be reached.
    ruled_out: Mutex<HashSet<(usize, Option<Digest>)>>,
}

/// A verified entry, and the cache that has it.
pub struct Offer {
    cache: usize,
    pub from: String,
    entry: Entry,
}

impl Caches {
    pub fn new(
        locations: &[String],
        trusted: &[String],
        machine: &Machine,
        offline: bool,
    ) -> Result<Self> {
        ensure!(
            locations.is_empty() || !trusted.is_empty(),
            "--cache needs a key to check its entries with\nhint: pass the cache's public key with --trust"
        );
        let mut backends: Vec<_> = locations
            .iter()
            .map(|at| Backend::new(at, machine))
            .collect::<Result<_>>()?;
        backends.retain(|backend| {
            let why = match backend.is_local() {
                true => backend.is_missing().then_some("there is no such folder"),
                false => offline.then_some("--offline was given"),
            };
            why.inspect(|why| event::warn(format!("cache {} is not used: {why}", backend.label)))
                .is_none()
        });
        let trusted = trusted
            .iter()
            .map(|key| keys::read_public(key))
            .collect::<Result<_>>()?;
        Ok(Self {
            backends,
            trusted,
            ruled_out: Mutex::default(),
        })
    }

    fn ruled_out(&self) -> MutexGuard<'_, HashSet<(usize, Option<Digest>)>> {
        self.ruled_out
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// The first good entry for a key. Bad entries and unreachable caches are each warned of once.
    pub fn find(&self, key: Digest, package: &Package) -> Option<Offer> {
        for (cache, backend) in self.backends.iter().enumerate() {
            if [None, Some(key)]
                .iter()
                .any(|what| self.ruled_out().contains(&(cache, *what)))
            {
                continue;
            }
            let from = backend.label.clone();
            match Claim::fetch(backend, key).map(|claim| Some(claim?.verify(key, &self.trusted))) {
                Ok(Some(Ok(entry))) => return Some(Offer { cache, from, entry }),
                Ok(Some(Err(fault))) => event::warn(format!(
                    "refusing {package} from {from}: {}",
                    diagnostic::brief(&fault)
                )),
                Ok(None) => {}
                Err(error) => {
                    event::warn(format!(
                        "cache {from} is unreachable: {}",
                        diagnostic::brief(&error)
                    ));
                    self.ruled_out().insert((cache, None));
                }
            }
            self.ruled_out().insert((cache, Some(key)));
        }
        None
    }

    /// Brings an offered output into the store. One that proves bad is warned of and ruled out.
    pub fn take(&self, offer: &Offer, package: &Package, store: Store) -> Result<Option<Record>> {
        let Entry { key, record, .. } = &offer.entry;
        if !store.offers(record.output)? {
            let scratch = store.root.scratch()?;
            let task = Task::start(format!("downloading {package} from {}", offer.from));
            match self.unpack(offer, scratch.path(), &task) {
                Ok(output) => drop(store.publish(&output)?),
                Err(fault) => {
                    event::warn(format!(
                        "refusing {package} from {}: {}",
                        offer.from,
                        diagnostic::brief(&fault)
                    ));
                    self.ruled_out().insert((offer.cache, Some(*key)));
                    return Ok(None);
                }
            }
        }
        store.register(*key, record)?;
        Ok(Some(record.clone()))
    }

    /// The archive is checked against the signed digest before any of it is read.
    fn unpack(&self, offer: &Offer, folder: &std::path::Path, task: &Task) -> Result<Output> {
        let (entry, file, tree) = (&offer.entry, folder.join("archive"), folder.join("tree"));
        let (name, expected) = (entry.archive.name(), entry.archive.size);
        let save = |input: &mut dyn Read| {
            source::http::save(&mut input.take(expected + 1), &file, task, Some(expected))
        };
        let size = self.backends[offer.cache]
            .get(&name, save)?
            .context("its archive is missing")?;
        ensure!(
            size >= expected,
            "its archive is truncated: {size} of {expected} bytes"
        );
        let actual = Digest::of_file(&file)?;
        ensure!(
            actual == entry.archive.sha256,
            "its archive was altered or swapped: its sha256 is {actual}, not the signed {}",
            entry.archive.sha256
        );
        source::unpack(&file, None, &tree, None)?;
        let manifest = Manifest::seal(&tree, entry.prefix.as_ref(), entry.isolation)?;
        ensure!(
            manifest.digest() == entry.record.output,
            "its archive does not hold the output that was signed"
        );
        Ok(Output { tree, manifest })
    }
}
