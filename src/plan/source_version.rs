//! Lets the version that a commit or a checkout states choose the recipe's version.

use super::{choose::Chooser, inputs::Planner, package::Package};
use crate::{
    diagnostic::event::Event,
    recipe::{Recipe, Version},
};

impl Planner<'_> {
    pub(super) fn newer_source_warning(&self, package: &Package) -> Option<Event> {
        let (name, stated) = (&package.name, package.overrides.stated_version()?);
        // A lock's copy of the recipe says nothing of other versions.
        let recipe = self.catalog.get(name).ok()?;
        let rule = recipe.source_version.as_ref()?;
        let newest = rule.passed_by(recipe.versions.keys(), stated)?;
        Some(Event::Warning(diagnostic!(
            "the source of {name} states {stated}, and the newest that rocbuild knows is {newest}, so the recipe of {package} may not fit it"
        )))
    }
}

impl Chooser<'_> {
    /// What the package's overridden source states, and the versions that fit that, the best
    /// last. Absent if the source has no say, as when the user has named a version.
    pub(super) fn versions_fitting_source<'r>(
        &self,
        recipe: &'r Recipe,
    ) -> Option<(Version, Vec<&'r Version>)> {
        let name = recipe.name();
        let stated = self.request.overrides.get(name)?.stated_version()?;
        let mut specs = self.request.packages.iter();
        if specs.any(|spec| spec.name == name && spec.version.is_some()) {
            return None;
        }
        if let Some(chosen) = self.profile().versions.get(name) {
            let is_settled = match self.planner.config.lock_behind(chosen) {
                // A lock's version holds for the source that it was locked with.
                Some(lock) => {
                    let locked = lock.file.overrides.get(name);
                    locked.and_then(|it| it.stated_version()) == Some(stated)
                }
                None => !chosen.is_built_in && !chosen.is_implicit,
            };
            if is_settled {
                return None;
            }
        }
        let rule = recipe.source_version.as_ref()?;
        let fitting = rule.fitting(recipe.versions.keys(), stated);
        (!fitting.is_empty()).then(|| (stated.clone(), fitting))
    }
}
