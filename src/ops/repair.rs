//! Makes damaged outputs and generations again, from the store, a cache or source.

use super::{inputs::Inputs, state::State};
use crate::{
    builder,
    config::lock::{Lock, LockFile, LockPolicy},
    diagnostic::event,
    environment::{
        generation::Generation,
        origins,
        verify::{self, Damage, StoredGeneration},
    },
    plan::Request,
};
use anyhow::{Result, bail};
use std::collections::BTreeSet;

/// Returns the damage that is left. The caller has the root to itself.
pub fn run(state: &State, damage: &[Damage]) -> Result<Vec<Damage>> {
    // A mistyped --cache or --mirror must show before anything is changed.
    state.fetcher()?;
    state.caches()?;
    let store = state.store()?;
    for found in damage {
        event::status(format!(
            "repairing {}: {}",
            found.path.display(),
            found.problems.join(", ")
        ));
    }
    let condemned = verify::set_aside(store, damage)?;
    let mut generations = Vec::new();
    for stored in verify::generations(store.root)? {
        match stored.restore_record() {
            Ok(true) => generations.push(stored),
            Ok(false) => {}
            Err(error) => event::error(&error.context(format!("cannot repair {stored}"))),
        }
    }
    let mut used = BTreeSet::new();
    for stored in &generations {
        used.extend(stored.read()?.output_ids());
    }
    let trees: Vec<_> = generations.iter().map(StoredGeneration::tree).collect();
    for id in BTreeSet::from_iter(condemned.iter().chain(&used).copied()) {
        // One that nothing uses is built again when it is next needed.
        if !store.has(id) && !store.salvage(id, &trees)? && !used.contains(&id) {
            store.delete(id)?;
        }
    }
    for stored in &generations {
        if let Err(error) = repair_generation(state, stored, damage) {
            event::error(&error.context(format!("cannot repair {stored}")));
        }
    }
    verify::inspect(store)
}

fn repair_generation(state: &State, stored: &StoredGeneration, damage: &[Damage]) -> Result<()> {
    restore_outputs(state, &stored.read()?)?;
    if stored.is_damaged(damage) {
        stored.refill(state.store()?)?;
    }
    Ok(())
}

/// Plans again as each install did, by the lock that it left in the generation.
fn restore_outputs(state: &State, generation: &Generation) -> Result<()> {
    let store = state.store()?;
    // One install's lock may have drifted while another's still brings everything back.
    let mut errors = Vec::new();
    for install in generation.installs.iter().rev() {
        let wanted = generation.lost_members(store);
        if wanted.iter().any(|name| install.packages.contains(*name))
            && let Err(error) = rebuild(state, &install.lock, &wanted)
        {
            errors.push(error);
        }
    }
    for id in generation.output_ids().filter(|id| !store.has(*id)) {
        store.describe_again(id, &builder::fixed_prefix())?;
    }
    if let Some(name) = generation.lost_members(store).first() {
        for error in &errors {
            event::error(error);
        }
        bail!("{name} cannot be made again with the same bytes");
    }
    Ok(())
}

/// Gets those of a lock's packages that are `lost`. All choices come from the lock.
fn rebuild(state: &State, lock: &str, lost: &[&str]) -> Result<()> {
    let document = origins::lock_document(lock);
    let file = LockFile::parse(&document)?;
    let request = Request {
        overrides: file.overrides.clone(),
        ..Request::for_names(&file.requested)
    };
    let inputs = Inputs::of_lock(state, Lock::new(file, document, LockPolicy::Enforce, None)?)?;
    let plan = inputs.resolve(&request)?.plan;
    let mut wanted = plan.installed();
    wanted.retain(|id| lost.contains(&plan.package(*id).name.as_str()));
    inputs.builder()?.realize(&plan, wanted)?;
    Ok(())
}
