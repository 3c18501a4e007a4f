//! The planner's entry point: a request, with or without a lock, gives a `Resolution`.

use super::{graph::Plan, inputs::Planner, locked, package::Package, request::Request};
use crate::{
    config::lock::{Difference, Lock, LockPolicy},
    diagnostic::{Diagnostic, Hint, Kind, event::Event},
    text::listed,
};
use anyhow::{Result, ensure};
use std::collections::{BTreeSet, HashMap};

/// How many differences from the lock a notice names.
const NAMED_DIFFERENCES: usize = 6;

pub struct Resolution {
    pub plan: Plan,
    /// How the plan differs from the lock, if there is a lock.
    pub drift: Vec<Difference>,
    /// What the user should be told of the choices that were made.
    pub notices: Vec<Event>,
}

impl Planner<'_> {
    pub fn resolve(&self, request: &Request) -> Result<Resolution> {
        let (plan, mut notices) = self.plan(request).map_err(as_planning_error)?;
        let mut drift = Vec::new();
        if let Some(lock) = &self.config.lock {
            drift = plan.drift_from(&lock.file);
            ensure!(
                drift.is_empty() || lock.policy != LockPolicy::Enforce,
                self.drift_error(lock, &plan, &drift)
            );
            if lock.policy == LockPolicy::Prefer {
                notices.extend(self.notice_of_drift(lock, &drift));
            }
        }
        notices.extend(self.note_of_locked_recipes(&plan).map(Event::Note));
        Ok(Resolution {
            plan,
            drift,
            notices,
        })
    }

    /// A plan to look at and never to build. It needs no GPU, so its keys mean nothing.
    pub fn describe(&self, request: &Request) -> Result<Plan> {
        Ok(self
            .plan_without_gpu_targets(request)
            .map_err(as_planning_error)?)
    }

    fn drift_error(&self, lock: &Lock, plan: &Plan, drift: &[Difference]) -> Diagnostic {
        let requested = Vec::from_iter(plan.requested.iter().map(|id| plan.package(*id)));
        let is_locked = |package: &&Package| {
            let locked = lock.file.packages.get(&package.name);
            locked.is_some_and(|locked| locked.version == package.version)
        };
        // Plain `lock` keeps the lock's request, so another package or version must be named.
        let mut renewal = self.config.command("lock");
        let specs = &mut renewal.arguments;
        if self.config.project_digest.is_none() && !requested.iter().all(is_locked) {
            specs.clone_from(&lock.file.requested);
            specs.retain(|name| requested.iter().all(|package| package.name != *name));
            specs.extend(requested.iter().map(|package| package.spec()));
        }

        let lines = Vec::from_iter(drift.iter().map(Difference::to_string));
        let mut error = diagnostic!("the plan has drifted from {}", lock.label)
            .detail(lines.join("\n"))
            .kind(Kind::LockDrift)
            .hint(Hint::run("undo the change, or accept it with {}", renewal));
        if lock.file.gpu_is_fallback && drift.iter().any(|it| it.path == "gpu_targets") {
            let targets = listed(&lock.file.gpu_targets).replace(' ', "");
            error = error.hint(format!(
                "the lock was made with no GPU found or named; to build its fallback here, pass `--gpu {targets}`"
            ));
        }
        error
    }

    /// A difference that the machine causes is a warning, since nobody asked for it.
    fn notice_of_drift(&self, lock: &Lock, drift: &[Difference]) -> Option<Event> {
        // A package beside the locked ones changes none of them.
        let mut drift = Vec::from_iter(drift.iter().filter(|it| it.values.is_some()));
        drift.sort_by_key(|it| !it.is_of_host());
        let is_of_host = drift.first()?.is_of_host();
        let mut paths = listed(drift.iter().take(NAMED_DIFFERENCES).map(|it| &it.path));
        if drift.len() > NAMED_DIFFERENCES {
            paths += &format!(" and {} more", drift.len() - NAMED_DIFFERENCES);
        }
        let notice = diagnostic!("the plan differs from {} in {paths}", lock.label);
        let renewal = self.config.command("lock").without_choices();
        Some(match is_of_host {
            true => Event::Warning(notice.hint(Hint::run(
                "the outputs may not be the locked ones; --locked refuses that, and {} accepts it",
                renewal,
            ))),
            false => Event::Note(notice),
        })
    }

    /// Says which packages have the lock's recipes, or that none can.
    fn note_of_locked_recipes(&self, plan: &Plan) -> Option<Diagnostic> {
        let Lock { label, file, .. } = self.lock.filter(|lock| !lock.file.recipes.is_empty())?;
        let versions: HashMap<_, _> = plan.packages().map(|it| (&*it.name, &it.version)).collect();
        if !locked::is_near(self, file, |name| versions.get(name).copied().cloned()) {
            return Some(diagnostic!(
                "this plan is too far from {label} for its recipes to be used"
            ));
        }
        let changed = plan.packages().filter(|package| package.has_locked_recipe);
        let names = BTreeSet::from_iter(changed.map(|package| &package.name));
        if names.is_empty() {
            return None;
        }
        let note = diagnostic!(
            "the recipes of {} have changed, so those in {label} are used",
            listed(names)
        );
        Some(note.hint(Hint::run(
            "{} takes the new ones",
            self.config.command("lock"),
        )))
    }
}

fn as_planning_error(error: anyhow::Error) -> Diagnostic {
    Diagnostic::of(&error).or_kind(Kind::Plan)
}
