//! Finds the newest versions that fit, in place of the locked ones.
//!
//! A version fits if the whole request still plans with it, for the same GPUs, and no package has to
//! go back. Where the project or a profile states a package's version, only that one fits.

use super::{
    choose::{Chooser, Demands, OriginUse},
    graph::Plan,
    inputs::Planner,
    package::Package,
    request::Request,
    version::Stated,
};
use crate::{
    config::{
        Config,
        profile::schema::{ProfileFile, VersionChoice},
    },
    document::shorthand::Entry,
    recipe::Version,
    text::listed,
};

pub struct Upgrade {
    /// The configuration that gives `plan`.
    pub config: Config,
    pub plan: Plan,
}

impl Planner<'_> {
    /// Absent if nothing newer fits. With no `names`, any package of the plan may move; otherwise only
    /// those, and what their new versions demand.
    pub fn upgrade(&self, request: &Request, plan: &Plan, names: &[String]) -> Option<Upgrade> {
        let mut candidates = Vec::new();
        // Dependents come first, since their new versions may allow new dependencies.
        for package in plan.ids().rev().map(|id| plan.package(id)) {
            if names.is_empty() || names.contains(&package.name) {
                candidates.push((&package.name, self.candidates(request, package)));
            }
        }
        candidates.retain(|(_, versions)| !versions.is_empty());
        let newest = candidates.iter().map(|(name, all)| (*name, &all[0]));
        if let Some(upgrade) = self.try_versions(self.config, request, plan, newest.collect()) {
            return Some(upgrade);
        }
        let mut best: Option<Upgrade> = None;
        for (name, versions) in &candidates {
            let (config, plan) = best
                .as_ref()
                .map_or((self.config, plan), |it| (&it.config, &it.plan));
            let fitting = versions.iter().find_map(|version| {
                self.try_versions(config, request, plan, vec![(name, version)])
            });
            best = fitting.or(best);
        }
        best
    }

    /// A phrase that says why an upgrade left the package at its version.
    pub fn why_not_newer(&self, request: &Request, package: &Package) -> String {
        let newer = newer_releases(package);
        if package.external.is_some() {
            "it is an external".into()
        } else if package.overrides.replaces_source() {
            "its source is overridden".into()
        } else if newer.is_empty() {
            "its recipe has no newer release".into()
        } else if let Some(Stated { version, by, .. }) = self.without_lock(request, package) {
            let newest = &newer[0];
            format!(
                "{by} gives {version}; for one up to {newest}, name it in the project or a profile"
            )
        } else {
            format!("the plan does not work with {}", listed(newer))
        }
    }

    /// Newest first.
    fn candidates(&self, request: &Request, package: &Package) -> Vec<Version> {
        // The version of an overridden source only picks the build steps that suit that source.
        if package.external.is_some() || package.overrides.replaces_source() {
            return Vec::new();
        }
        let mut versions = newer_releases(package);
        if !versions.is_empty()
            && let Some(stated) = self.without_lock(request, package)
        {
            versions.retain(|version| *version == stated.version);
        }
        versions
    }

    /// The version that the package would be given if there were no lock.
    fn without_lock(&self, request: &Request, package: &Package) -> Option<Stated> {
        let config = Config {
            settings: self.config.settings.clone(),
            profile: self.config.profile_without_lock().clone(),
            lock: None,
            unlocked: None,
            project_digest: None,
        };
        let planner = Planner {
            config: &config,
            lock: None,
            ..*self
        };
        let (demands, origin) = (Demands::new(), OriginUse::new(self.host.origin));
        let chooser = Chooser::new(planner, request, &demands, &origin);
        chooser.stated_version(package.recipe.as_ref()?).ok()?
    }

    /// Plans as if the lock held these versions. Absent unless that is a step forward from `old`.
    fn try_versions(
        &self,
        config: &Config,
        request: &Request,
        old: &Plan,
        versions: Vec<(&String, &Version)>,
    ) -> Option<Upgrade> {
        let lock = config.lock.as_ref().filter(|_| !versions.is_empty())?;
        let mut layer = ProfileFile::default();
        for (name, version) in versions {
            let choice = Entry(VersionChoice::same(version));
            layer.versions.insert(name.clone(), choice);
        }
        let mut config = config.clone();
        let profile = &mut config.profile;
        profile.apply(&lock.label, layer, &lock.document).ok()?;
        let trial = Planner {
            config: &config,
            is_trial: true,
            ..*self
        };
        let (plan, _) = trial.plan(request).ok()?;
        let moves = Vec::from_iter(plan.versions_moved_from(old));
        let is_forward =
            !moves.is_empty() && moves.iter().all(|(old, new)| new.version > old.version);
        let keeps_targets = old.locked_targets().is_empty() || plan.gpu_targets == old.gpu_targets;
        let fits = is_forward && keeps_targets && !plan.packages().any(Package::is_unpinned);
        fits.then_some(Upgrade { config, plan })
    }
}

impl Plan {
    /// Each package whose version differs, as `old` has it and as this plan does.
    pub fn versions_moved_from<'p>(
        &'p self,
        old: &'p Plan,
    ) -> impl Iterator<Item = (&'p Package, &'p Package)> {
        self.packages().filter_map(|new| {
            let old = old.package(old.find(&new.name)?);
            (old.version != new.version).then_some((old, new))
        })
    }
}

/// Newest first. A branch is no release, and is newer than all of them.
fn newer_releases(package: &Package) -> Vec<Version> {
    let versions = package
        .recipe
        .iter()
        .flat_map(|it| it.versions.keys().rev());
    let newer = versions.filter(|it| **it > package.version && !it.is_branch());
    newer.cloned().collect()
}
