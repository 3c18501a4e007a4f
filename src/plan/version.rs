//! Chooses the version of a package that is built.

use super::{
    choose::{COMMAND_LINE, Chooser},
    suitability::{self, Purpose},
};
use crate::{
    config::{lock::Lock, profile::Profile},
    gpu::Target,
    recipe::{Recipe, Version},
    text::listed,
};
use anyhow::{Result, bail};

/// A version that something asked for.
pub(super) struct Stated {
    pub version: Version,
    pub by: String,
    /// The user did not ask for it, so a fallback may take its place.
    is_default: bool,
    /// The GPU targets that the version counts as named for; all, if absent.
    named_for: Option<Vec<Target>>,
}

impl Chooser<'_> {
    /// The version, and why it was taken if it is a fallback.
    pub(super) fn version(&self, recipe: &Recipe) -> Result<(Version, Option<String>)> {
        let name = recipe.name();
        let stated = self.stated_version(recipe)?;
        // No fallback can serve here: it would build the same source by another release's steps.
        if let Some((number, fitting)) = self.versions_fitting_source(recipe) {
            let usual = stated.map(|stated| stated.version);
            let usual = usual.filter(|version| fitting.contains(&version));
            let why = format!("its source states {number}");
            let version = usual.clone().unwrap_or(fitting[fitting.len() - 1].clone());
            self.ensure_accepted(
                name,
                &version,
                &format!("its source, which states {number},"),
            )?;
            return Ok((version, usual.is_none().then_some(why)));
        }
        let Some(stated) = stated else {
            return Ok((self.newest_accepted(recipe)?, None));
        };
        let Stated { version, by, .. } = &stated;
        // The lock's copy of a recipe says nothing of GPUs or of other versions.
        let of_today = self.planner.catalog.get(name).ok();
        let recipe = of_today
            .as_deref()
            .filter(|it| it.versions.contains_key(version))
            .unwrap_or(recipe);
        let purpose = self.purpose(recipe, version);
        let fallback = purpose.fallback(recipe, version);
        let mut by_name = recipe.needing_name(version, &purpose.targets);
        by_name.retain(|target| {
            stated
                .named_for
                .as_ref()
                .is_some_and(|it| !it.contains(target))
        });
        let unnamed = (!by_name.is_empty())
            .then(|| format!("is built for {} only if it is named", listed(by_name)));
        if stated.is_default
            && let Some(fallback) = fallback
            && let Some(shortfall) = purpose.shortfall(recipe, version).or(unnamed.clone())
        {
            let why = format!("{name} {version} {shortfall}");
            self.ensure_accepted(name, fallback, &format!("the fallback (as {why})"))?;
            return Ok((fallback.clone(), Some(why)));
        }
        if let Some(unnamed) = unnamed {
            let versions = fallback.into_iter().chain([version]);
            let ways = Vec::from_iter(versions.map(|it| format!("`{name}@{it}`")));
            bail!(
                diagnostic!("{by} gives {name} {version}, which {unnamed}")
                    .hint(format!("name {}", ways.join(" or ")))
            );
        }
        self.ensure_accepted(name, version, by)?;
        Ok((version.clone(), None))
    }

    /// The version that `wanted` names. A short form such as 6.4 stays at the locked version.
    fn matching<'r>(&self, recipe: &'r Recipe, wanted: &Version) -> Option<&'r Version> {
        let lock = self.planner.config.lock.as_ref();
        let locked = lock.and_then(|lock| lock.file.packages.get(recipe.name()));
        match locked.map(|locked| &locked.version) {
            Some(locked)
                if locked.compare_to_pattern(wanted).is_eq()
                    && !recipe.versions.contains_key(wanted)
                    // The lock's copy of the recipe may have a version that today's has dropped.
                    && (recipe.versions.contains_key(locked) || self.planner.lock.is_some()) =>
            {
                recipe.versions.keys().find(|version| *version == locked)
            }
            _ => recipe.matching(wanted),
        }
    }

    /// A target that no fallback supports has no say: it is refused, left out or allowed later.
    fn purpose(&self, recipe: &Recipe, default: &Version) -> Purpose<'_> {
        let mut targets = self.planner.wanted_targets();
        targets.retain(|target| {
            let mut versions = suitability::fallbacks(recipe, default).chain([default]);
            versions.any(|version| recipe.supports(version, target))
        });
        Purpose {
            targets,
            needs: self.request.needs.as_ref(),
        }
    }

    /// The request's version, or else a profile's. The installed ROCm's goes before a default.
    pub(super) fn stated_version(&self, recipe: &Recipe) -> Result<Option<Stated>> {
        if let Some(version) = self.requested_version(recipe)? {
            return Ok(Some(Stated {
                version,
                by: COMMAND_LINE.to_owned(),
                is_default: false,
                named_for: None,
            }));
        }
        let of_profile = self.profile_version(recipe, self.profile())?;
        if of_profile.as_ref().is_none_or(|stated| stated.is_default)
            && recipe.package.follows_rocm
            && let Some(rocm) = &self.planner.host.rocm
            && let Some(version) = self.version_for_rocm(recipe, &rocm.version)?
        {
            return Ok(Some(Stated {
                version: version.clone(),
                by: format!("ROCm {}", rocm.version),
                is_default: true,
                named_for: Some(Vec::new()),
            }));
        }
        Ok(of_profile)
    }

    /// Absent if the installed ROCm is older than every version. A version that is older than the
    /// installed ROCm is never taken unasked, since it can lack what that ROCm's programs call.
    fn version_for_rocm<'r>(
        &self,
        recipe: &'r Recipe,
        installed: &Version,
    ) -> Result<Option<&'r Version>> {
        if let Some(version) = recipe.for_rocm(installed) {
            return Ok(Some(version));
        }
        let name = recipe.name();
        let releases = || recipe.versions.keys().filter(|it| !it.is_branch());
        let Some(older) = releases().rfind(|it| *it < installed) else {
            return Ok(None);
        };
        let changes = self.request.overrides.get(name);
        if self.is_describing || changes.is_some_and(|it| it.replaces_source()) {
            return Ok(Some(older));
        }
        let error = match releases().find(|it| *it > installed) {
            Some(newer) => diagnostic!("rocbuild knows no {name} of ROCm {installed}; the nearest are {older} and {newer}")
                .hint(format!("name `{name}@{newer}`, or `{name}@{older}`, which may lack what this ROCm's programs call")),
            None => diagnostic!("ROCm {installed} is newer than any {name} that rocbuild knows; the newest is {older}")
                .hint(format!("upgrade rocbuild, or name `{name}@{older}`, which may lack what this ROCm's programs call")),
        };
        bail!(error.hint(format!(
            "to build this ROCm's own {name}, pass `--with-commit {name}=TAG` with the tag of its release"
        )))
    }

    fn newest_accepted(&self, recipe: &Recipe) -> Result<Version> {
        let name = recipe.name();
        // A branch is newer than every release, but is taken only where none will do. A child's own
        // releases come first, so that a new release of its parent does not take their place.
        let parent = recipe
            .ancestors
            .first()
            .map(|it| self.planner.catalog.get(it))
            .transpose()?;
        let is_inherited = |version| {
            parent
                .as_ref()
                .is_some_and(|it| it.versions.contains_key(version))
        };
        let mut preferred = Vec::from_iter(recipe.versions.keys().rev());
        preferred.sort_by_key(|version| (version.is_branch(), is_inherited(*version)));
        for version in preferred {
            if self
                .requirements(name)
                .all(|(_, requirement)| requirement.accepts(version))
            {
                return Ok(version.clone());
            }
        }
        let needs = self
            .requirements(name)
            .map(|(by, requirement)| format!("{by} needs {requirement}"));
        bail!(
            diagnostic!("no version of {name} suits everyone: {}", listed(needs))
                .hint(recipe.versions_hint())
        )
    }

    fn requested_version(&self, recipe: &Recipe) -> Result<Option<Version>> {
        let name = recipe.name();
        let specs = self
            .request
            .packages
            .iter()
            .filter(|spec| spec.name == name);
        let mut chosen: Option<&Version> = None;
        for wanted in specs.filter_map(|spec| spec.version.as_ref()) {
            let Some(version) = self.matching(recipe, wanted) else {
                bail!(recipe.no_version(wanted));
            };
            if let Some(other) = chosen
                && other != version
            {
                bail!(
                    diagnostic!("conflicting versions: {COMMAND_LINE} asks for both {name}@{other} and {name}@{version}")
                        .hint("install each with its own --prefix")
                );
            }
            chosen = Some(version);
        }
        Ok(chosen.cloned())
    }

    /// A child recipe that no profile names follows its parent, unless it has releases of its own.
    fn profile_version(&self, recipe: &Recipe, profile: &Profile) -> Result<Option<Stated>> {
        let versions = &profile.versions;
        let mut names = vec![&recipe.package.name];
        for ancestor in &recipe.ancestors {
            let inherited = &self.planner.catalog.get(ancestor)?.versions;
            if recipe
                .versions
                .keys()
                .all(|version| version.is_branch() || inherited.contains_key(version))
            {
                names.push(ancestor);
            }
        }
        let Some((name, chosen)) = names
            .into_iter()
            .find_map(|name| versions.get_key_value(name))
        else {
            return Ok(None);
        };
        let wanted = if chosen.value.debian == chosen.value.upstream {
            &chosen.value.debian
        } else {
            chosen.value.for_origin(self.preferred_origin())
        };
        let config = self.planner.config;
        let lock = config.lock_behind(chosen);
        match self.matching(recipe, wanted) {
            Some(version)
                if let Some((lock, unlocked)) = lock.zip(config.unlocked.as_ref())
                    && !self.still_fits(lock, recipe, version) =>
            {
                self.profile_version(recipe, unlocked)
            }
            Some(version) => Ok(Some(Stated {
                version: version.clone(),
                by: format!("profile {}", chosen.profile),
                is_default: chosen.is_implicit,
                named_for: match lock {
                    Some(lock) => Some(lock.file.gpu_targets.clone()),
                    None => chosen.is_built_in.then(Vec::new),
                },
            })),
            None if chosen.is_optional_for(recipe) => Ok(None),
            None => Err(chosen.error_at(&["versions", name], recipe.no_version(wanted))),
        }
    }

    /// Whether the installed ROCm is elsewhere than the lock's, or is another release in the same
    /// folder, as after an upgrade by pip.
    fn has_other_rocm(&self, lock: &Lock) -> bool {
        let mut parts = self.planner.host.rocm.iter().flat_map(|it| &it.packages);
        let is_upgraded = parts.any(|(name, part)| {
            let locked = lock.file.packages.get(name);
            !lock.file.externals.contains_key(name)
                && locked.is_some_and(|locked| {
                    locked.sources.is_empty() && locked.version.series() != part.version.series()
                })
        });
        is_upgraded || self.planner.config.settings.rocm != lock.file.rocm
    }

    /// Whether a locked version suits its dependents, and all that has changed since it was locked:
    /// the installed ROCm, the origin of sources, the GPUs and the consumer.
    fn still_fits(&self, lock: &Lock, recipe: &Recipe, version: &Version) -> bool {
        let (name, config) = (recipe.name(), self.planner.config);
        let mut requirements = self.requirements(name);
        if !requirements.all(|(_, requirement)| requirement.accepts(version)) {
            return false;
        }
        if let Some(origin) = lock.file.origin
            && let Some(default) = config.profile_without_lock().versions.get(name)
            && default.value.for_origin(origin) == version
            && default.value.debian != default.value.upstream
            && self.preferred_origin() != origin
        {
            return false;
        }
        // The lock's copy of a recipe says nothing of ROCm, GPUs or other versions.
        let of_today = self.planner.catalog.get(name).ok();
        let Some(recipe) = of_today.filter(|it| it.versions.contains_key(version)) else {
            return true;
        };
        if recipe.package.follows_rocm && self.has_other_rocm(lock) {
            return false;
        }
        let mut purpose = self.purpose(&recipe, version);
        // A faulty build is from a time when the version needed no naming.
        if lock.is_binding() || lock.file.faults(&recipe).is_empty() {
            let locked = &lock.file.gpu_targets;
            let is_dropped = |target| !lock.is_binding() && !recipe.supports(version, target);
            let open = purpose
                .targets
                .iter()
                .filter(|it| !locked.contains(it) || is_dropped(it));
            purpose.targets = open.cloned().collect();
        }
        let serves = purpose.shortfall(&recipe, version).is_none()
            && recipe.needing_name(version, &purpose.targets).is_empty();
        serves || config.settings.allow_untested_gpu || purpose.fallback(&recipe, version).is_none()
    }
}
