//! Binary caches: signed outputs that other machines install without building.

pub mod backend;
pub mod compiles;
mod entry;
pub mod keys;
mod marker;
mod oci;
pub mod prune;
pub mod push;
mod s3;
mod stored_file;

use crate::{
    config::Settings,
    diagnostic::{
        self, Diagnostic, Kind,
        event::{self, Task},
        find_cause,
    },
    digest::{Digest, key::RecordKey},
    files,
    host::Machine,
    plan::Package,
    root::Scratch,
    source::{
        self,
        http::{Transfer, Unreachable},
        refusal::{self, Refusal},
    },
    store::{Output, Record, Signer, Store, manifest::Manifest},
    text,
};
use anyhow::{Error, Result, bail, ensure};
use backend::Backend;
use entry::{Archive, CacheEntry, Claim};
use minisign::PublicKey;
use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
};

/// The name of a downloaded archive in its scratch folder.
const ARCHIVE: &str = "archive";

/// The caches that a run may take outputs from, in order.
#[derive(Default)]
pub struct Caches {
    backends: Vec<Backend>,
    trusted: Vec<PublicKey>,
    /// The keys of `--trust`, without the keys that only the project trusts.
    users_keys: Vec<PublicKey>,
    ruled_out: Mutex<HashSet<RuledOut>>,
}

/// What is not asked for again in this run. A cache is named by its position in `backends`.
#[derive(PartialEq, Eq, Hash)]
enum RuledOut {
    /// The cache cannot be reached, or refuses the login.
    Cache(usize),
    /// The cache's last reply was bad. A second bad reply in a row rules the cache out.
    AnotherBadReply(usize),
    /// It has been checked whether the cache keeps this reader out.
    AnotherAccessCheck(usize),
    /// The cache has no good entry for the key.
    Key(usize, RecordKey),
}

/// A verified entry, and the cache that has it.
pub struct Offer {
    cache: usize,
    pub from: String,
    entry: CacheEntry,
}

impl Offer {
    pub fn record(&self) -> &Record {
        &self.entry.record
    }

    pub fn download_bytes(&self) -> u64 {
        self.entry.archive.size
    }
}

/// An offered output whose digests have been checked.
pub struct Fetched<'a> {
    offer: &'a Offer,
    /// The output and the folder that holds it, unless the store has those files already.
    unpacked: Option<(Output, Scratch)>,
}

impl Fetched<'_> {
    pub fn publish(self, store: Store) -> Result<Record> {
        if let Some((output, _)) = &self.unpacked {
            store.publish(output)?;
        }
        let CacheEntry { key, record, .. } = &self.offer.entry;
        store.register(*key, record)?;
        Ok(record.clone())
    }
}

impl Caches {
    pub fn new(settings: &Settings, machine: &Machine) -> Result<Self> {
        let (locations, offline) = (&settings.caches, settings.offline);
        let trusted = keys::trusted(settings)?;
        ensure!(
            locations.is_empty() || !trusted.is_empty(),
            diagnostic!("--cache needs a key to check its entries with")
                .hint("pass the cache's public key with --trust")
        );
        let mut backends = Vec::new();
        for location in locations {
            let label = text::without_passwords(location);
            if offline && Backend::is_remote(location) {
                event::warn(format!("cache {label} is not used: --offline was given"));
                continue;
            }
            let backend = Backend::new(location, machine)?;
            if backend.is_missing() {
                event::warn(format!(
                    "cache {label} is not used: there is no such folder"
                ));
            } else {
                backends.push(backend);
            }
        }
        let users_keys = trusted[..settings.trusted_keys.len()].to_vec();
        Ok(Self {
            backends,
            trusted,
            users_keys,
            ruled_out: Mutex::default(),
        })
    }

    fn ruled_out(&self) -> MutexGuard<'_, HashSet<RuledOut>> {
        self.ruled_out
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// The first good entry for a key. Bad entries and unreachable caches are each warned of once.
    pub fn find(&self, key: impl Into<RecordKey>, package: &Package) -> Option<Offer> {
        let key = key.into();
        for (cache, backend) in self.backends.iter().enumerate() {
            if self.is_ruled_out(cache, key) {
                continue;
            }
            let from = backend.label.clone();
            let fetched = Claim::fetch(backend, key);
            if fetched.is_ok() {
                self.ruled_out().remove(&RuledOut::AnotherBadReply(cache));
            }
            match fetched {
                Ok(Some(claim)) if refusal::is_web_page(&claim.text) => {
                    self.check_access(cache, refusal::WEB_PAGE);
                }
                Ok(Some(claim)) => match claim.verify(key, &self.trusted) {
                    Ok((mut entry, signer)) => {
                        entry.record.signers = BTreeSet::from([self.signer(signer)]);
                        return Some(Offer { cache, from, entry });
                    }
                    Err(fault) => warn_of_refusal(package, &from, &fault),
                },
                Ok(None) => {
                    if let Some(denial) = backend.denial() {
                        self.check_access(cache, denial);
                    }
                }
                Err(error) => self.warn_of_failure(cache, package, &error),
            }
            self.ruled_out().insert(RuledOut::Key(cache, key));
        }
        None
    }

    fn signer(&self, key: &PublicKey) -> Signer {
        Signer {
            key: key.to_base64(),
            is_users_own: self.users_keys.contains(key),
        }
    }

    /// Warns once, unless the cache's marker shows that an `answer` of this kind is only a miss.
    fn check_access(&self, cache: usize, answer: &str) {
        let backend = &self.backends[cache];
        let is_first = self.ruled_out().insert(RuledOut::AnotherAccessCheck(cache));
        if is_first && !marker::is_readable(backend) {
            let warning = diagnostic!("cache {} may be denying access: {answer}", backend.label);
            let warning = warning.hint(
                "if that is its answer for a missing file, the next push to it ends this warning",
            );
            event::warn(backend.advise_on_login(warning));
        }
    }

    fn warn_of_failure(&self, cache: usize, package: &Package, error: &Error) {
        let backend = &self.backends[cache];
        let (from, reason) = (&backend.label, diagnostic::brief(error));
        let refusal = find_cause::<Refusal>(error);
        let is_silent = find_cause::<Unreachable>(error).is_some() && refusal.is_none();
        let warning = if refusal.is_some_and(Refusal::is_of_login) {
            backend.advise_on_login(diagnostic!("cache {from} refuses the login: {reason}"))
        } else if let Diagnostic {
            kind: Kind::InvalidFile,
            hints,
            ..
        } = Diagnostic::of(error)
        {
            // The fault is in the user's file of logins, and not with the server.
            hints.into_iter().fold(
                diagnostic!("cache {from} is not used: {reason}"),
                Diagnostic::hint,
            )
        } else if is_silent || !self.ruled_out().insert(RuledOut::AnotherBadReply(cache)) {
            diagnostic!("cache {from} is unreachable: {reason}")
        } else {
            // A server that answers may have one bad entry, so it gets a second chance.
            return event::warn(format!("cache {from} cannot give {package}: {reason}"));
        };
        if self.ruled_out().insert(RuledOut::Cache(cache)) {
            event::warn(warning);
        }
    }

    fn is_ruled_out(&self, cache: usize, key: RecordKey) -> bool {
        let ruled_out = self.ruled_out();
        ruled_out.contains(&RuledOut::Cache(cache))
            || ruled_out.contains(&RuledOut::Key(cache, key))
    }

    /// Says why an offer is not taken, and sees that it is not made again.
    pub fn refuse(&self, offer: &Offer, package: &Package, fault: &Error) {
        warn_of_refusal(package, &offer.from, fault);
        self.ruled_out()
            .insert(RuledOut::Key(offer.cache, offer.entry.key));
    }

    /// Brings an offered output into the store. One that proves bad is warned of and ruled out.
    pub fn take(&self, offer: &Offer, package: &Package, store: Store) -> Result<Option<Record>> {
        let fetched = self.fetch(offer, package, store)?;
        fetched.map(|it| it.publish(store)).transpose()
    }

    /// The first half of `take`, which keeps a core busy. The second mostly waits for the disk.
    pub fn fetch<'a>(
        &self,
        offer: &'a Offer,
        package: &Package,
        store: Store,
    ) -> Result<Option<Fetched<'a>>> {
        let mut unpacked = None;
        if !store.offers(offer.record().output)? {
            let scratch = store.root.scratch()?;
            let task = Task::start(format!("downloading {package} from {}", offer.from));
            match self.unpack(offer, scratch.path(), &task) {
                Ok(output) => unpacked = Some((output, scratch)),
                Err(fault) => {
                    self.refuse(offer, package, &fault);
                    return Ok(None);
                }
            }
        }
        Ok(Some(Fetched { offer, unpacked }))
    }

    fn unpack(&self, offer: &Offer, folder: &Path, task: &Task) -> Result<Output> {
        let entry = &offer.entry;
        let tree = self.download(
            offer.cache,
            &entry::name(entry.key),
            entry.archive,
            folder,
            task,
        )?;
        let manifest = thread::scope(|scope| {
            // Otherwise syncing the tree would write the archive to disk too. If this fails, the
            // archive goes with its folder.
            let delete = || files::remove(&folder.join(ARCHIVE));
            let _ = thread::Builder::new().spawn_scoped(scope, delete);
            Manifest::seal(&tree, entry.prefix.as_ref(), entry.isolation)
        })?;
        ensure!(
            manifest.digest() == entry.record.output,
            "its archive does not hold the output that was signed"
        );
        Ok(Output { tree, manifest })
    }

    /// Unpacks the archive of the named entry in `folder`, and returns the tree. The archive is checked
    /// against the signed digest before any of it is read.
    fn download(
        &self,
        cache: usize,
        entry: &str,
        archive: Archive,
        folder: &Path,
        task: &Task,
    ) -> Result<PathBuf> {
        let file = folder.join(ARCHIVE);
        let tree = folder.join("tree");
        let expected = archive.size;
        // One byte more than was signed is enough to fail the digest of a longer archive.
        let transfer = Transfer {
            to: &file,
            most: expected + 1,
            progress: &|done, _| task.update_bytes(done, Some(expected)),
        };
        let backend = &self.backends[cache];
        if !backend.download(&archive.name(), &transfer)? {
            let is_listed = entry::read(backend, entry)?.is_some();
            ensure!(is_listed, "it has just been pruned");
            match backend.denial() {
                Some(denial) => bail!("its archive is missing or may not be read: {denial}"),
                None => bail!("its archive is missing"),
            }
        }
        let content = files::map(&file)?;
        ensure!(!refusal::is_web_page(&content), refusal::WEB_PAGE);
        let size = content.len() as u64;
        ensure!(
            size >= expected,
            "its archive is truncated: {size} of {expected} bytes"
        );
        let actual = Digest::of(content);
        ensure!(
            actual == archive.sha256,
            "its archive was altered or swapped: its sha256 is {actual}, not the signed {}",
            archive.sha256
        );
        source::unpack(&file, None, &tree, None)?;
        Ok(tree)
    }
}

fn warn_of_refusal(package: &Package, cache: &str, fault: &Error) {
    let reason = diagnostic::brief(fault);
    event::warn(format!("refusing {package} from {cache}: {reason}"));
}
