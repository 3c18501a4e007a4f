//! Chooses between today's recipes and those that the lock carries.

use super::context::Context;
use crate::{
    config::{ActiveLock, Taken, lock::LockFile, overrides::Override},
    diff::{self, Description},
    event::Event,
    plan::{Package, Plan},
    recipe::Catalog,
    text::listed,
};
use anyhow::Result;
use std::collections::BTreeSet;

type PlanWith<'a> = &'a dyn Fn(&Catalog) -> Result<Plan>;

impl Context {
    /// Today's recipes are tried first, since they have all that a lock leaves out.
    pub(super) fn plan_by_lock(&self, plan_with: PlanWith) -> Result<Plan> {
        let current = plan_with(self.catalog()?);
        let Some(lock) = &self.config.lock else {
            return current;
        };
        if current
            .as_ref()
            .is_ok_and(|plan| self.ensure_no_drift(plan).is_ok())
        {
            return current;
        }
        let is_followed = lock.taken == Taken::Everything;
        // The lock's recipes have its options built in, so they serve only a plan that agrees with it.
        if is_followed
            && !lock.file.recipes.is_empty()
            && let Ok(mut plan) = plan_with(&lock.file.catalog(self.catalog()?, &lock.label)?)
        {
            match self.ensure_no_drift(&plan) {
                Ok(()) => {
                    plan.notices
                        .extend(self.note_of_changed_recipes(lock, &plan, current));
                    return Ok(plan);
                }
                Err(drift) if lock.is_enforced => return Err(drift),
                Err(_) => {}
            }
        }
        let plan = current?;
        if lock.is_enforced {
            self.ensure_no_drift(&plan)?;
        } else if is_followed {
            return self.depart_from_lock(lock, plan, plan_with);
        }
        Ok(plan)
    }

    pub fn ensure_no_drift(&self, plan: &Plan) -> Result<()> {
        let Some(lock) = &self.config.lock else {
            return Ok(());
        };
        let now = plan.lock_file(&self.config)?;
        let mut command = self.renewal_command();
        // Renewal keeps the lock's request, so another package or version must be named.
        let requested = || plan.requested.iter().map(|id| plan.package(*id));
        let is_locked = |package: &Package| {
            lock.file
                .packages
                .get(&package.name)
                .is_some_and(|locked| locked.version == package.version)
        };
        if self.project.is_none() && !requested().all(is_locked) {
            let mut specs = lock.file.requested.clone();
            specs.retain(|name| !now.requested.contains(name));
            specs.extend(requested().map(Package::spec));
            command = command.replacen(" lock", &format!(" lock {}", specs.join(" ")), 1);
        }
        lock.file.ensure_no_drift(&now, &lock.label, &command)
    }

    /// A flag for one package leaves the others on their locked recipes.
    fn depart_from_lock(
        &self,
        lock: &ActiveLock,
        mut current: Plan,
        plan_with: PlanWith,
    ) -> Result<Plan> {
        let Ok(now) = current.lock_file(&self.config) else {
            return Ok(current);
        };
        let mut kept = lock.file.clone();
        kept.recipes
            .retain(|name, _| still_fits(&lock.file, &now, name));
        if kept.recipes.is_empty() {
            let note = diagnostic!(
                "this plan is too far from {} for its recipes to be used",
                lock.label
            );
            current.notices.push(Event::Note(note));
            return Ok(current);
        }
        let mut plan = plan_with(&kept.catalog(self.catalog()?, &lock.label)?)?;
        let keys = |plan: &Plan| plan.nodes.iter().map(|node| node.key).collect::<Vec<_>>();
        if keys(&plan) == keys(&current) {
            return Ok(current);
        }
        plan.notices
            .extend(self.note_of_changed_recipes(lock, &plan, Ok(current)));
        Ok(plan)
    }

    fn note_of_changed_recipes(
        &self,
        lock: &ActiveLock,
        taken: &Plan,
        current: Result<Plan>,
    ) -> Option<Event> {
        let taken = taken.lock_file(&self.config).ok()?;
        let mut changed = BTreeSet::new();
        if let Ok(now) = current.and_then(|plan| plan.lock_file(&self.config)) {
            let changes = diff::changes(Description::of_lock(&taken), Description::of_lock(&now));
            changed.extend(changes.into_iter().filter_map(|change| change.package));
        }
        let which = match changed.is_empty() {
            true => "the recipes".to_owned(),
            false => format!("the recipes of {}", listed(changed)),
        };
        let note = diagnostic!("{which} have changed, so those in {} are used", lock.label);
        Some(Event::Note(note.hint(format!(
            "`{}` takes the new ones",
            self.renewal_command()
        ))))
    }
}

/// Whether nothing has changed that the conditions in the package's recipe could depend on.
fn still_fits(locked: &LockFile, now: &LockFile, name: &str) -> bool {
    let has_same_versions = now.packages.iter().all(|(name, package)| {
        locked
            .packages
            .get(name)
            .is_none_or(|old| old.version == package.version)
    });
    let (Some(old), Some(new)) = (locked.packages.get(name), now.packages.get(name)) else {
        return false;
    };
    has_same_versions
        && (locked.toolchain.kind, &locked.rocm) == (now.toolchain.kind, &now.rocm)
        && now
            .origin
            .is_none_or(|origin| locked.origin == Some(origin))
        && old.options == new.options
        && old.pin == new.pin
        && !now
            .overrides
            .get(name)
            .is_some_and(Override::replaces_source)
}
