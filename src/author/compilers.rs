//! Finds compilers that a recipe names, and that nothing in its build supplies.

use crate::recipe::{Catalog, Recipe, Template, suppliers, template::Part};
use anyhow::Error;
use regex::Regex;
use std::{collections::BTreeSet, sync::LazyLock};

/// The compilers that a toolchain supplies.
const OF_TOOLCHAINS: [&str; 6] = ["cc", "c++", "clang", "clang++", "gcc", "g++"];

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:CC|CXX|-DCMAKE_\w+_COMPILER(?::\w+)?)=([\w+.-]+)$").expect("valid")
});

pub fn unsupplied(catalog: &Catalog, recipe: &Recipe) -> Vec<Error> {
    let compilers = named(recipe);
    if compilers.is_empty() {
        return Vec::new();
    }
    let present = present_in_build(catalog, recipe);
    // An external, or a recipe that lists no files, may have any program.
    let may_have_anything = |name: &String| {
        catalog
            .get(name)
            .map_or(true, |it| it.check.files.is_empty())
    };
    let mut faults = Vec::new();
    for (template, compiler) in compilers {
        let suppliers = suppliers::of_program(catalog, &compiler);
        if suppliers.iter().any(|name| present.contains(name))
            || present.iter().any(may_have_anything)
        {
            continue;
        }
        let hint = match suppliers.first() {
            Some(supplier) => format!("add `{supplier}` to `[depends] build`"),
            // A flag may name a program that its package installs but does not list in `[check]
            // files`, so only `[build] compiler` must be listed.
            None if recipe.build.compiler.as_ref() != Some(template) => continue,
            None => format!(
                "add the package that has it to `[depends] build`, and bin/{compiler} to that one's `[check] files`"
            ),
        };
        let error = diagnostic!("no dependency supplies the compiler {compiler}").hint(hint);
        faults.push(recipe.error_on(&template.to_string(), error));
    }
    faults
}

/// Each compiler that the recipe names without a path, and the template that names it.
fn named(recipe: &Recipe) -> Vec<(&Template, String)> {
    let build = &recipe.build;
    let mut named = Vec::new();
    let variables = ["CC", "CXX"].iter().filter_map(|name| build.env.get(*name));
    for template in build
        .compiler
        .iter()
        .chain(variables.map(|variable| &variable.value))
    {
        match template.parts() {
            [Part::Text(name)] => named.push((template, name.clone())),
            [Part::Option(option)] => {
                let spec = recipe.options.get(option).into_iter();
                let values =
                    spec.flat_map(|spec| spec.values.clone().unwrap_or(vec![spec.default.clone()]));
                named.extend(values.map(|value| (template, value.to_string())));
            }
            _ => {}
        }
    }
    for flag in build.flags.iter().flat_map(|entry| entry.flags.iter()) {
        if let Some(found) = ASSIGNMENT.captures(&flag.to_string()) {
            named.push((flag, found[1].to_owned()));
        }
    }
    named.retain(|(_, name)| !name.contains(['/', ' ']) && !OF_TOOLCHAINS.contains(&name.as_str()));
    named
}

/// Every package that may be present in the recipe's build. Conditions on dependencies are ignored.
fn present_in_build(catalog: &Catalog, recipe: &Recipe) -> BTreeSet<String> {
    let mut pending: Vec<_> = recipe.dependency_names().map(String::from).collect();
    let mut present = BTreeSet::new();
    while let Some(name) = pending.pop() {
        if present.insert(name.clone())
            && let Ok(other) = catalog.get(&name)
        {
            let installed = other.depends.run.iter().chain(&other.depends.dev);
            pending.extend(installed.map(|entry| entry.name.clone()));
        }
    }
    present
}
