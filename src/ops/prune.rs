//! Deletes the entries of a cache that are old, or that no lock needs.

use super::{inputs::Inputs, push, state::State};
use crate::{
    cache::{
        compiles,
        prune::{Pruned, Pruner},
    },
    config::lock::{Lock, LockFile, LockPolicy},
    digest::Digest,
    plan::Request,
};
use anyhow::{Context, Result, ensure};
use jiff::SignedDuration;
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

pub struct Options {
    pub older_than: Option<SignedDuration>,
    /// The locks whose packages stay.
    pub keep: Vec<PathBuf>,
    pub dry_run: bool,
}

pub type Report = Pruned;

pub fn run(state: &State, options: &Options) -> Result<Report> {
    let backend = push::cache_to_change(state, "prune")?;
    let label = &backend.label;
    ensure!(!backend.is_missing(), "there is no cache {label}");
    let mut needed = BTreeSet::new();
    for lock in &options.keep {
        let keys = keys_of(state, lock);
        needed.extend(keys.with_context(|| format!("cannot tell what {} needs", lock.display()))?);
    }
    let pruner = Pruner {
        backend: &backend,
        older_than: options.older_than,
        needed,
        dry_run: options.dry_run,
    };
    pruner
        .prune()
        .map_err(|error| backend.explain_denial(error))
        .with_context(|| format!("cannot prune {label}"))
}

/// Fails if this machine's plan differs from the lock, since its keys would not be the lock's.
fn keys_of(state: &State, lock: &Path) -> Result<Vec<Digest>> {
    let (file, document) = LockFile::read(lock)?;
    let request = Request {
        overrides: file.overrides.clone(),
        ..Request::for_names(&file.requested)
    };
    let inputs = Inputs::of_lock(state, Lock::new(file, document, LockPolicy::Enforce, None)?)?;
    let plan = inputs.resolve(&request)?.plan;
    let keys = |id| [plan.nodes[id].key.digest(), compiles::variant(&plan, id)];
    Ok(plan.ids().flat_map(keys).collect())
}
