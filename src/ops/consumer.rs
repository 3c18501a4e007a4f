//! `plan --for` and `install --for`: what a consumer needs of a plan, and what the plan lacks.

use super::state::State;
use crate::{
    audit::{Consumer, arrangement::arrange, family, frameworks::Frameworks, rebuild},
    diagnostic::{Diagnostic, event},
    files,
    host::LIBRARY_FOLDERS,
    plan::{Package, Plan, needs::Needs},
    recipe::{Catalog, Recipe, Spec},
    text::{listed, shell_word},
};
use anyhow::Result;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

/// What the consumer asks of the libraries that recipes describe.
pub fn needs(state: &State, path: &Path, requested: &[Spec]) -> Result<Needs> {
    let machine = state.machine.without_own_environments();
    let consumer = Consumer::read(path, &machine)?;
    let mut libraries = BTreeMap::new();
    let mut known = Vec::new();
    for recipe in state.catalog()?.readable() {
        let Some(api) = &recipe.api else {
            continue;
        };
        // A consumer can have its own copy of a dependency, beside the plan's of another soname.
        let is_shared = !api.symbol_prefixes.is_empty()
            || Frameworks::known().is_runtime(&api.library)
            || requested.iter().any(|spec| spec.name == recipe.name());
        if !is_shared {
            continue;
        }
        known.push(api.library.clone());
        if let Some(needs) = consumer.needs_of(&api.library, &api.symbol_prefixes)? {
            libraries.insert(api.library.clone(), needs);
        }
    }
    if libraries.is_empty() {
        event::warn(format!(
            "{} links to none of {}, so --for changes nothing",
            path.display(),
            listed(known)
        ));
    }
    if state.settings.rocm.is_none()
        && let Some(runtime) = arrange(&consumer, &[], &machine)?.runtime
        && let Some(rocm) = rebuild::rocm_of(&runtime)
    {
        let note = diagnostic!("{} runs on {}", path.display(), runtime.display());
        let flag = format!("--rocm {}", shell_word(&rocm));
        event::note(note.hint(format!("add `{flag}` to build on that very ROCm")));
    }
    Ok(Needs {
        consumer: path.to_owned(),
        not_found: consumer.not_found(&Vec::from_iter(libraries.keys()), &machine),
        libraries,
    })
}

/// Names the libraries that the consumer needs, and that neither this machine nor the plan has.
pub fn warning_of_lacking(needs: &Needs, plan: &Plan, catalog: &Catalog) -> Option<Diagnostic> {
    let installed = Vec::from_iter(plan.installed().into_iter().map(|id| plan.package(id)));
    let is_lacking = |name: &&String| !installed.iter().any(|it| has(it, name, catalog));
    let lacking = Vec::from_iter(needs.not_found.iter().filter(is_lacking));
    if lacking.is_empty() {
        return None;
    }
    let warning = diagnostic!(
        "{} also needs {}, which neither this machine nor the result has",
        needs.consumer.display(),
        listed(&lacking)
    );
    let mut packages = BTreeSet::new();
    let mut others = Vec::new();
    for name in lacking {
        let mut recipes = catalog.readable();
        match recipes.find(|it| plan.find(it.name()).is_none() && may_have(it, name)) {
            Some(recipe) => drop(packages.insert(recipe.name().to_owned())),
            None => others.push(name),
        }
    }
    Some(match (others.is_empty(), packages.is_empty()) {
        (true, _) => warning.hint(format!("install {} too", listed(packages))),
        (false, has_none) => {
            let which = if has_none {
                "them".into()
            } else {
                listed(others)
            };
            warning.hint(format!(
                "no recipe gives {which}: install the ROCm that it was built for, and build on that with --rocm"
            ))
        }
    })
}

fn has(package: &Package, soname: &str, catalog: &Catalog) -> bool {
    if let Some(external) = &package.external {
        let mut folders = LIBRARY_FOLDERS.iter();
        return folders.any(|folder| external.prefix.join(folder).join(soname).exists());
    }
    let recipe = catalog.get(&package.name).ok();
    match recipe.as_ref().and_then(|recipe| recipe.api.as_ref()) {
        Some(api) if api.library == family(soname) && soname.contains(".so.") => {
            api.has.iter().any(|part| {
                let mut range = part.versions.iter();
                part.soname.as_deref() == Some(soname)
                    && range.all(|it| it.accepts(&package.version))
            })
        }
        _ => package
            .checks
            .files
            .iter()
            .any(|path| is_file_of(path, soname)),
    }
}

/// Whether some version of a recipe installs the library.
fn may_have(recipe: &Recipe, soname: &str) -> bool {
    let mut paths = recipe.check.files.iter().flat_map(|it| it.files.iter());
    paths.any(|path| is_file_of(path, soname))
}

/// Whether a path of `[check] files` is the library, or the link to it that has no version.
fn is_file_of(path: &str, soname: &str) -> bool {
    let name = files::name_of(Path::new(path));
    name == soname || name == format!("{}.so", family(soname))
}
