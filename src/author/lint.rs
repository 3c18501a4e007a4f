//! Finds mistakes in recipes and profiles, including those that planning one version would miss.

use crate::{
    config::profile::Profiles,
    plan::{HostFacts, Plan, Planner, Request, request::Spec},
    recipe::{self, Catalog, Origin, Recipe, Template, template::Part},
    source,
};
use anyhow::{Error, Result};
use std::collections::{HashMap, HashSet, VecDeque};

/// `plannable` has the recipes that need not be planned again.
pub fn recipe(planner: Planner, name: &str, plannable: &HashSet<String>) -> Vec<Error> {
    let recipe = match planner.catalog.get(name) {
        Ok(recipe) => recipe,
        Err(error) => return vec![error],
    };
    let mut faults: Vec<_> = license(&recipe).into_iter().collect();
    faults.extend(summary(&recipe));
    faults.extend(edits(&recipe));
    faults.extend(reused_digests(&recipe));
    faults.extend(unknown_dependencies(planner, &recipe));
    faults.extend(placeholders(planner.catalog, &recipe));
    faults.extend(super::compilers::unsupplied(planner.catalog, &recipe));
    let scripts = recipe.doctor.iter().map(|entry| ("doctor", &entry.script));
    let test_files = recipe.test.iter().flat_map(|test| &test.files);
    for (folder, name) in scripts.chain(test_files.map(|name| ("tests", name))) {
        faults.extend(recipe.read_side_file(folder, name).err());
    }
    // Resolving stops at its first error, which may repeat a fault that was found above.
    if faults.is_empty() {
        faults.extend(resolves(planner, &recipe).err());
    }
    if faults.is_empty() && !plannable.contains(name) {
        faults.extend(describe(planner, name).err());
    }
    faults
}

/// Plans the default version with all its dependencies.
fn describe(planner: Planner, name: &str) -> Result<Plan> {
    planner.describe(&Request::for_names(&[name.to_owned()]))
}

/// The recipes that are shown to have a plan by planning only those that nothing depends on. To plan
/// each recipe by itself takes time in the square of the graph's depth.
///
/// A package is planned alone as it is in a larger plan, unless that plan takes it for an external, or
/// some package there asks for a version or an option of another.
pub fn plannable(planner: Planner) -> HashSet<String> {
    let catalog = planner.catalog;
    let recipes = Vec::from_iter(catalog.names().filter_map(|name| catalog.get(name).ok()));
    let depended_on: HashSet<_> = recipes
        .iter()
        .flat_map(|it| it.dependency_names())
        .collect();
    let mut plannable = HashSet::new();
    for top in recipes.iter().filter(|it| !depended_on.contains(it.name())) {
        let Ok(plan) = describe(planner, top.name()) else {
            continue;
        };
        plannable.insert(top.name().to_owned());
        let built = plan.packages().filter(|it| it.external.is_none());
        let mut recipes = plan.packages().filter_map(|it| it.recipe.as_deref());
        if !recipes.any(makes_demands) {
            plannable.extend(built.map(|it| it.name.clone()));
        }
    }
    plannable
}

fn makes_demands(recipe: &Recipe) -> bool {
    let depends = &recipe.depends;
    let mut entries = depends.build.iter().chain(&depends.run).chain(&depends.dev);
    entries.any(|entry| entry.version.is_some() || !entry.options.is_empty())
}

/// A base is checked by itself too, since no recipe may inherit from it yet.
pub fn bases(catalog: &Catalog) -> Vec<Error> {
    let faults = |base: Result<Recipe>| match base {
        Ok(base) => license(&base).into_iter().chain(edits(&base)).collect(),
        Err(error) => vec![error],
    };
    catalog.bases().flat_map(faults).collect()
}

/// `new` writes the package's name where it knows no summary.
fn summary(recipe: &Recipe) -> Option<Error> {
    let text = recipe.package.summary.as_deref()?.trim();
    let placeholders = [recipe.name(), "", "...", "TODO", "FIXME", "TBD"];
    let is_placeholder = placeholders.iter().any(|it| text.eq_ignore_ascii_case(it));
    let message =
        diagnostic!("the summary is a placeholder").hint("say in one line what the package does");
    is_placeholder.then(|| recipe.document().error_at(&["package", "summary"], message))
}

fn license(recipe: &Recipe) -> Option<Error> {
    let text = recipe.package.license.as_deref()?;
    let cause = match spdx::Expression::parse(text) {
        Err(error) => error.reason.to_string(),
        Ok(_) if text == super::new::UNKNOWN_LICENSE => "it names no licence".into(),
        Ok(_) => return None,
    };
    let hint = match spdx::Expression::canonicalize(text) {
        Ok(Some(proper)) => format!("did you mean `{proper}`?"),
        _ => "use ids such as MIT or BSD-3-Clause, joined by AND or OR".into(),
    };
    let message = diagnostic!("the licence is not an SPDX expression: {cause}").hint(hint);
    Some(recipe.document().error_at(&["package", "license"], message))
}

/// Patches that are missing, and patches and substitutions without a `why`.
fn edits(recipe: &Recipe) -> Vec<Error> {
    let mut faults = Vec::new();
    for patch in &recipe.patch {
        if let Some(place) = &patch.place
            && let Err(error) = recipe::read_patch(&patch.file, place)
        {
            faults.push(error);
        }
    }
    let patches = recipe.patch.iter().map(|patch| (&patch.why, &patch.place));
    let substitutions = recipe
        .substitute
        .iter()
        .map(|entry| (&entry.why, &entry.place));
    for (why, place) in patches.chain(substitutions) {
        if why.is_none()
            && let Some(place) = place
        {
            let message =
                diagnostic!("this change to the source gives no reason").hint("add `why = \"…\"`");
            faults.push(place.error("why", message));
        }
    }
    faults
}

/// Two versions may not have the same digest, except for a later source that has the same URL in
/// both, such as a submodule.
fn reused_digests(recipe: &Recipe) -> Vec<Error> {
    let mut first_uses = HashMap::new();
    let mut faults = Vec::new();
    for (version, release) in &recipe.versions {
        for (index, source) in release.sources.iter().enumerate() {
            if source.listed_in.is_some() {
                continue;
            }
            for digest in source.digests() {
                let (other, url) = *first_uses.entry(digest).or_insert((version, &source.url));
                let may_be_shared = index > 0 && *url == source.url;
                if other == version || may_be_shared {
                    continue;
                }
                let path = [
                    "versions",
                    version.as_str(),
                    "sources",
                    &index.to_string(),
                    "sha256",
                ];
                let message = diagnostic!("version {version} has the same sha256 as {other}")
                    .hint(source::bump_hint(recipe.name(), version));
                faults.push(recipe.document().error_at(&path, message));
                break;
            }
        }
    }
    faults
}

fn unknown_dependencies(planner: Planner, recipe: &Recipe) -> Vec<Error> {
    let catalog = planner.catalog;
    let unknown = recipe
        .dependency_names()
        .filter(|name| !catalog.has(name) && !planner.config.profile.externals.contains_key(*name));
    unknown
        .map(|name| recipe.error_on(name, catalog.unknown(name)))
        .collect()
}

/// Whether the recipe depends on `name`, directly or not. The nearest dependencies are looked at first.
fn is_below(catalog: &Catalog, recipe: &Recipe, name: &str) -> bool {
    let mut pending: VecDeque<_> = recipe.dependency_names().map(String::from).collect();
    let mut seen = HashSet::new();
    while let Some(next) = pending.pop_front() {
        if next == name {
            return true;
        }
        if let Ok(other) = catalog.get(&next)
            && seen.insert(next)
        {
            pending.extend(other.dependency_names().map(String::from));
        }
    }
    false
}

/// Checks every placeholder. Resolving checks only the placeholders whose conditions are true.
fn placeholders(catalog: &Catalog, recipe: &Recipe) -> Vec<Error> {
    let fault = |part: &Part| match part {
        Part::Option(name) if !recipe.options.contains_key(name) => Some(
            diagnostic!("this recipe has no option `{name}`").hint("declare it under [options]"),
        ),
        Part::Dep(name) if !is_below(catalog, recipe, name) => {
            Some(diagnostic!("{name} is not among the dependencies").hint("add it to [depends]"))
        }
        Part::Version(Some(name)) if !catalog.has(name) && !is_below(catalog, recipe, name) => {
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

/// Resolves each version from each origin, without its dependencies.
fn resolves(planner: Planner, recipe: &Recipe) -> Result<()> {
    let request = |version| Request {
        packages: vec![Spec {
            name: recipe.name().to_owned(),
            version: Some(version),
        }],
        ..Request::default()
    };
    let mut config = planner.config.clone();
    // An option that a profile sets need not exist in every version.
    config.profile.options.remove(recipe.name());
    for origin in [Origin::Upstream, Origin::Debian] {
        let host = HostFacts {
            origin,
            ..planner.host.clone()
        };
        let planner = Planner {
            config: &config,
            host: &host,
            ..planner
        };
        for version in recipe.versions.keys() {
            planner.resolve_alone(&request(version.clone()))?;
        }
    }
    Ok(())
}

pub fn profile(profiles: &Profiles, catalog: &Catalog, name: &str) -> Vec<Error> {
    let layered = profiles.layering(None).and_then(|mut layering| {
        layering.add_named(name)?;
        Ok(layering.profile)
    });
    let profile = match layered {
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
            .filter(|recipe| !chosen.is_optional_for(recipe))?;
        let mut wanted = [&chosen.value.debian, &chosen.value.upstream].into_iter();
        let absent = wanted.find(|version| recipe.matching(version).is_none())?;
        fault(recipe.no_version(absent))
    })
    .collect()
}
