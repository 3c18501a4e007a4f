//! Whether a version serves the GPUs and the consumer that a plan is for, and what else would.

use super::{inputs::Planner, needs::Needs, request::Request};
use crate::{
    diagnostic::Diagnostic,
    gpu::Target,
    recipe::{Recipe, Spec, Version},
    text::listed,
};
use anyhow::Result;

/// How many profiles a remedy names, the oldest first.
const MAX_PROFILES: usize = 2;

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

    /// How to get a version that serves. Each way that it names has been planned. If none plans, it
    /// says what stops the newest such version.
    pub fn remedy(&self, planner: &Planner, request: &Request, recipe: &Recipe) -> Option<String> {
        if planner.is_trial {
            return None;
        }
        let name = recipe.name();
        let suits = |version: &&Version| {
            recipe.versions.contains_key(version) && self.shortfall(recipe, version).is_none()
        };
        let way = |version, profile| tried(planner, request, name, version, profile).ok();
        let mut fallbacks = recipe
            .versions
            .keys()
            .filter(|it| recipe.versions[it].fallback)
            .filter(suits);
        let mut ways = Vec::from_iter(fallbacks.find_map(|version| way(Some(version), None)));
        let mut profiles =
            Vec::from_iter(planner.profiles.names().filter_map(|profile| {
                Some((profile, planner.profiles.version_in(profile, name)?))
            }));
        profiles.sort_by(|(_, a), (_, b)| a.cmp(b));
        let suitable = profiles.iter().filter(|(_, version)| suits(&version));
        let with_profiles = suitable.filter_map(|(profile, _)| way(None, Some(profile)));
        ways.extend(with_profiles.take(MAX_PROFILES));
        if !ways.is_empty() {
            return Some(format!("use {}", ways.join(" or ")));
        }
        let newest = recipe.versions.keys().rfind(suits)?;
        let with_profile = |(profile, _): &(_, _)| way(Some(newest), Some(*profile));
        let way = tried(planner, request, name, Some(newest), None)
            .or_else(|error| profiles.iter().find_map(with_profile).ok_or(error));
        Some(match way {
            Ok(way) => format!("use {way}"),
            Err(error) => {
                let Diagnostic { message, hints, .. } = Diagnostic::of(&error);
                let hints = String::from_iter(hints.iter().map(|hint| format!("; {hint}")));
                format!("another {name} would serve, but {message}{hints}")
            }
        })
    }
}

/// The arguments for this version of a package and this profile, if the request plans with them.
fn tried(
    planner: &Planner,
    request: &Request,
    name: &str,
    version: Option<&Version>,
    profile: Option<&str>,
) -> Result<String> {
    let mut words = Vec::new();
    let mut request = request.clone();
    for spec in request.packages.iter_mut().filter(|spec| spec.name == name) {
        spec.version = None;
    }
    if let Some(version) = version {
        words.push(format!("{name}@{version}"));
        request.packages.push(Spec {
            name: name.to_owned(),
            version: Some(version.clone()),
        });
    }
    let mut config = planner.config.clone();
    if let Some(profile) = profile {
        words.push(format!("--profile {profile}"));
        let mut layering = planner.profiles.layering_over(config.profile);
        layering.add_named(profile)?;
        config.profile = layering.profile;
    }
    let trial = Planner {
        config: &config,
        lock: None,
        is_trial: true,
        ..*planner
    };
    trial.plan(&request)?;
    Ok(format!("`{}`", words.join(" ")))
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
