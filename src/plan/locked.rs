//! Picks between today's recipe of a package and the copy in the lock.
//!
//! Today's recipe is preferred, since it has all that a lock leaves out, such as reasons, probes and
//! the supported GPUs. The copy is used if today's recipe would give another build than the locked
//! one, and nothing that the user asked for explains the difference.

use super::{
    choose::{Chooser, Demands},
    inputs::Planner,
    lock,
    package::Package,
    resolve,
};
use crate::{
    config::{
        lock::{Lock, LockFile, LockPolicy},
        overrides::Override,
    },
    recipe::{
        Value, Version,
        schema::{Status, System},
    },
};
use anyhow::Result;

/// Resolves one package, and adds what it asks of its dependencies to `demands`.
pub fn resolve(chooser: &Chooser, name: &str, demands: &mut Demands) -> Result<Package> {
    let mut own_demands = Demands::new();
    chooser.consulted.take();
    let current = chooser
        .choose_from_catalog(name)
        .and_then(|choice| resolve::resolve(chooser, &choice, &mut own_demands));
    if let Some(lock) = chooser.planner.lock
        && !(current.is_ok() && reads_a_profiles_choice(chooser, lock))
    {
        let usable = current
            .as_ref()
            .ok()
            .filter(|_| meets(&lock.file, &own_demands));
        if let Some(package) = from_lock(chooser, lock, name, usable) {
            return Ok(package);
        }
    }
    for (dependency, demand) in own_demands {
        demands.entry(dependency).or_default().extend(demand);
    }
    current
}

/// Whether today's recipe has read the version of a package outside the lock, which `--profile` may
/// have chosen. The lock's copy has that version filled in, and would undo the choice.
fn reads_a_profiles_choice(chooser: &Chooser, lock: &Lock) -> bool {
    let config = chooser.planner.config;
    let is_chosen = |name: &String| {
        let version = config.profile.versions.get(name);
        version.is_some_and(|it| !it.is_implicit) || config.profile.externals.contains_key(name)
    };
    let consulted = chooser.consulted.take();
    let mut outside = consulted
        .iter()
        .filter(|it| !lock.file.packages.contains_key(*it));
    lock.policy == LockPolicy::Prefer
        && !config.settings.profiles.is_empty()
        && outside.any(is_chosen)
}

/// The package by its locked recipe, if that should take the place of `current`.
fn from_lock(
    chooser: &Chooser,
    lock: &Lock,
    name: &str,
    current: Option<&Package>,
) -> Option<Package> {
    let planned = |package: &Package| lock::planned(package, &chooser.planner.locked_toolchain());
    let locked = lock.file.packages.get(name)?;
    let current = current.map(planned);
    if current
        .clone()
        .is_some_and(|now| lock.file.drift_of_package(name, now).is_empty())
    {
        return None;
    }
    let version_of = |other: &str| Some(chooser.choose(other).ok()?.version.clone());
    if !*chooser
        .is_near_lock
        .get_or_init(|| is_near(&chooser.planner, &lock.file, version_of))
    {
        return None;
    }
    let choice = chooser.choose_from_lock(name)?;
    let mut package = resolve::resolve(chooser, &choice, &mut Demands::new()).ok()?;
    // That today's recipe was built says nothing of the copy, but what is untested stays so.
    let of_today = chooser.planner.catalog.get(name).ok();
    let status = of_today.and_then(|recipe| recipe.versions.get(&package.version)?.status);
    package.status = status.filter(|status| *status == Status::Untested);
    let copy = planned(&package);
    let entry = &copy.entry;
    // Patches and flags can be added to the copy. Another option or source cannot, since the
    // conditions that would have read them are gone.
    let no_override = Override::default();
    let is_edited = package.overrides != *lock.file.overrides.get(name).unwrap_or(&no_override)
        && package.steps.system != System::Bundle;
    let holds = entry.options == locked.options
        && locked.has_sources(&entry.sources)
        && (entry.recipe == locked.recipe || is_edited);
    let is_wanted = match current {
        Some(now) => holds && !copy.drift(name, now).is_empty(),
        // The drift says more than an error in a recipe that was not to be used.
        None => holds || lock.policy == LockPolicy::Enforce,
    };
    is_wanted.then_some(package)
}

/// Whether the locked dependencies are as today's recipe demands.
fn meets(lock: &LockFile, demands: &Demands) -> bool {
    demands.iter().all(|(name, demands)| {
        let Some(locked) = lock.packages.get(name) else {
            return true;
        };
        demands.iter().all(|demand| {
            let has = |(option, value): (&String, &Value)| {
                let own = locked.options.get(option);
                own.is_some_and(|own| value.like(own).as_ref() == Some(own))
            };
            let version = demand.version.as_ref();
            version.is_none_or(|it| it.accepts(&locked.version)) && demand.options.iter().all(has)
        })
    })
}

/// Whether all is as it was locked that any recipe can read: the kind of toolchain, the installed
/// ROCm, the origin of sources, and the providers, prefixes and versions of other packages.
pub fn is_near(
    planner: &Planner,
    lock: &LockFile,
    version_of: impl Fn(&str) -> Option<Version>,
) -> bool {
    let profile = &planner.config.profile;
    let replacements = profile.replace.iter().map(|(name, by)| (name, &by.value));
    let has_locked_prefix = |name: &String| {
        let [locked, now] = [&lock.externals, &profile.externals].map(|all| all.get(name));
        locked.map(|it| &it.prefix) == now.map(|it| &it.prefix)
    };
    let mut packages = lock.packages.iter();
    lock.toolchain.kind == planner.toolchain.kind()
        && replacements.eq(&lock.replace)
        && lock.packages.keys().all(has_locked_prefix)
        && lock.rocm == planner.config.settings.rocm
        && lock
            .origin
            .is_none_or(|origin| origin == planner.host.origin)
        && packages.all(|(name, locked)| version_of(name).is_none_or(|it| it == locked.version))
}
