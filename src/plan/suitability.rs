//! Whether a version serves the GPUs and the consumer that a plan is for, and what else would.

use super::{inputs::Planner, needs::Needs};
use crate::{
    gpu::Target,
    recipe::{Recipe, Version},
    text::listed,
};

pub struct Purpose<'a> {
    pub targets: Vec<Target>,
    pub needs: Option<&'a Needs>,
}

impl Purpose<'_> {
    /// A phrase that says why the version does not serve, unless it does.
    pub fn shortfall(&self, recipe: &Recipe, version: &Version) -> Option<String> {
        let mut unsupported = self.targets.clone();
        unsupported.retain(|target| !recipe.supports(version, target));
        if !unsupported.is_empty() {
            return Some(format!("does not support {}", listed(unsupported)));
        }
        self.needs?.unmet_by(recipe, version)
    }

    /// The first fallback after `default` that serves.
    pub fn fallback<'r>(&self, recipe: &'r Recipe, default: &'r Version) -> Option<&'r Version> {
        fallbacks(recipe, default).find(|version| self.shortfall(recipe, version).is_none())
    }

    /// The arguments that choose a version that serves, as a phrase.
    pub fn other_choices(&self, planner: &Planner, recipe: &Recipe) -> Option<String> {
        let name = recipe.name();
        let suits = |version: &Version| {
            recipe.versions.contains_key(version) && self.shortfall(recipe, version).is_none()
        };
        let mut ways = Vec::new();
        let mut releases = recipe.versions.iter();
        if let Some((version, _)) = releases.find(|(version, it)| it.fallback && suits(version)) {
            ways.push(format!("`{name}@{version}`"));
        }
        for profile in planner.profiles.names() {
            if let Some(version) = planner.profiles.version_in(profile, name)
                && suits(&version)
            {
                ways.push(format!("`--profile {profile}`"));
            }
        }
        if ways.is_empty() {
            let newest = recipe.versions.keys().rfind(|version| suits(version))?;
            ways.push(format!("`{name}@{newest}`"));
        }
        Some(ways.join(" or "))
    }
}

pub fn fallbacks<'r>(
    recipe: &'r Recipe,
    default: &'r Version,
) -> impl Iterator<Item = &'r Version> {
    let later = recipe
        .versions
        .iter()
        .filter(move |(version, _)| *version > default);
    later
        .filter(|(_, release)| release.fallback)
        .map(|(version, _)| version)
}
