//! Finds mistakes in recipes and profiles that a plan for one version would not meet.

use crate::{
    plan::{self, Context, Plan, Request, request::Spec},
    profile::Profiles,
    recipe::{self, Catalog, Origin, Recipe, Template, schema::Source, template::Part},
};
use anyhow::{Error, Result};
use std::collections::{HashMap, HashSet};

pub fn recipe(context: &Context, name: &str) -> Vec<Error> {
    let recipe = match context.catalog.get(name) {
        Ok(recipe) => recipe,
        Err(error) => return vec![error],
    };
    let mut faults: Vec<_> = license(&recipe).into_iter().collect();
    faults.extend(edits(&recipe));
    faults.extend(reused_digests(&recipe));
    faults.extend(unknown_dependencies(context, &recipe));
    faults.extend(placeholders(context.catalog, &recipe));
    // Resolving stops at its first fault, which may be one of those above.
    if faults.is_empty() {
        faults.extend(resolves(context, &recipe).err());
    }
    faults
}

fn license(recipe: &Recipe) -> Option<Error> {
    let text = recipe.package.license.as_deref()?;
    let cause = match spdx::Expression::parse(text) {
        Err(error) => error.reason.to_string(),
        Ok(_) if text == super::new::UNKNOWN_LICENSE => "it names no licence".into(),
        Ok(_) => return None,
    };
    let hint = match spdx::Expression::canonicalize(text) {
        Ok(Some(proper)) => format!("hint: did you mean `{proper}`?"),
        _ => "hint: use ids such as MIT or BSD-3-Clause, joined by AND or OR".into(),
    };
    let message = format!("the licence is not an SPDX expression: {cause}\n{hint}");
    Some(recipe.document().error_at(&["package", "license"], message))
}

fn edits(recipe: &Recipe) -> Vec<Error> {
    let patches = recipe
        .patch
        .iter()
        .filter_map(|patch| Some((patch, patch.place.as_ref()?)));
    let missing = patches.filter_map(|(patch, place)| recipe::read_patch(&patch.file, place).err());
    let reasons = recipe.patch.iter().map(|patch| (&patch.why, &patch.place));
    let reasons = reasons.chain(
        recipe
            .substitute
            .iter()
            .map(|entry| (&entry.why, &entry.place)),
    );
    let unexplained = reasons
        .filter(|(why, _)| why.is_none())
        .filter_map(|(_, place)| place.as_ref());
    let message = "this change to the source gives no reason\nhint: add `why = \"…\"`";
    missing
        .chain(unexplained.map(|place| place.error("why", message)))
        .collect()
}

/// Versions may share a further source at one URL, such as a submodule, but not their first.
fn reused_digests(recipe: &Recipe) -> Vec<Error> {
    let digests = |source: &Source| {
        source
            .sha256
            .into_iter()
            .chain(source.debian.as_ref().map(|d| d.sha256))
    };
    let (mut first_uses, mut faults) = (HashMap::new(), Vec::new());
    for (version, release) in &recipe.versions {
        for (index, source) in release.sources.iter().enumerate() {
            let reuse = digests(source).find_map(|digest| {
                let (other, url) = *first_uses.entry(digest).or_insert((version, &source.url));
                (other != version && (index == 0 || *url != source.url)).then_some(other)
            });
            faults.extend(reuse.map(|other| {
                recipe.document().error_at(
                    &["versions", version.as_str(), "sources", &index.to_string(), "sha256"],
                    format!("version {version} has the same sha256 as {other}\nhint: `rocbuild bump` computes a new version's own"),
                )
            }));
        }
    }
    faults
}

fn unknown_dependencies(context: &Context, recipe: &Recipe) -> Vec<Error> {
    let catalog = context.catalog;
    let unknown = recipe
        .dependency_names()
        .filter(|name| !catalog.has(name) && !context.profile.externals.contains_key(*name));
    unknown
        .map(|name| recipe.error_on(name, catalog.unknown(name)))
        .collect()
}

/// Resolving meets only the placeholders whose conditions hold.
fn placeholders(catalog: &Catalog, recipe: &Recipe) -> Vec<Error> {
    let mut pending: Vec<_> = recipe.dependency_names().map(String::from).collect();
    let mut below = HashSet::new();
    while let Some(name) = pending.pop() {
        if below.insert(name.clone())
            && let Ok(other) = catalog.get(&name)
        {
            pending.extend(other.dependency_names().map(String::from));
        }
    }
    let fault = |part: &Part| match part {
        Part::Option(name) if !recipe.options.contains_key(name) => Some(format!(
            "this recipe has no option `{name}`\nhint: declare it under [options]"
        )),
        Part::Dep(name) if !below.contains(name) => Some(format!(
            "{name} is not among the dependencies\nhint: add it to [depends]"
        )),
        Part::Version(Some(name)) if !below.contains(name) && !catalog.has(name) => {
            Some(catalog.unknown(name))
        }
        _ => None,
    };
    let first = |template: &Template| {
        Some(recipe.error_on(
            &template.to_string(),
            template.parts().iter().find_map(fault)?,
        ))
    };
    recipe.templates().filter_map(first).collect()
}

/// Each version by itself from each origin, then the usual one with all its dependencies.
fn resolves(context: &Context, recipe: &Recipe) -> Result<()> {
    let request = |version| Request {
        packages: vec![Spec {
            name: recipe.name().to_owned(),
            version,
        }],
        ..Request::default()
    };
    let mut profile = context.profile.clone();
    // An option that a profile sets need not exist in every version.
    profile.options.remove(recipe.name());
    for origin in [Origin::Upstream, Origin::Debian] {
        let context = Context {
            profile: &profile,
            preferred_origin: &|| origin,
            ..*context
        };
        for version in recipe.versions.keys() {
            plan::resolve_alone(&context, &request(Some(version.clone())))?;
        }
    }
    Plan::without_gpu_targets(context, &request(None)).map(drop)
}

pub fn profile(profiles: &Profiles, catalog: &Catalog, name: &str) -> Vec<Error> {
    let profile = match profiles.layer(None, None, &[name.to_owned()]) {
        Ok(profile) => profile,
        Err(error) => return vec![error],
    };
    let own = profile
        .versions
        .iter()
        .filter(|(_, chosen)| chosen.profile == name);
    own.filter_map(|(package, chosen)| {
        let fault = |message| Some(chosen.error_at(&["versions", package], message));
        if !catalog.has(package) {
            return fault(catalog.unknown(package));
        }
        let recipe = catalog
            .get(package)
            .ok()
            .filter(|recipe| !chosen.is_unasked(recipe))?;
        let mut wanted = [&chosen.value.debian, &chosen.value.upstream].into_iter();
        let absent = wanted.find(|version| recipe.matching(version).is_none())?;
        fault(recipe.no_version(absent))
    })
    .collect()
}
