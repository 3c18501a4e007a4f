//! Finds the entries of a recipe's `[packaging]` that `export` would refuse, or `rpmbuild` after it.

use super::{
    easybuild, guix, license,
    packaging::{self, Packaging},
    rpm,
};
use crate::{
    diagnostic::Diagnostic,
    document::shorthand::Entry,
    plan::{Package, Planner, Request, Resolution},
    recipe::{
        self, Recipe,
        packaging::{EasyBuild, Ecosystem, Guix, Names, Rpm},
    },
    store::Store,
};
use anyhow::{Error, Result};

/// Looks at every entry, whatever its condition. `store` may have a build to compare file lists with.
pub fn recipe(planner: Planner, store: Option<Store>, name: &str) -> Vec<Error> {
    // The lint of the recipe itself reports why it cannot be read.
    let Ok(recipe) = planner.catalog.get(name) else {
        return Vec::new();
    };
    let mut faults = Faults {
        recipe: &recipe,
        found: Vec::new(),
    };
    faults.names();
    faults.description();
    let packaging = &recipe.packaging;
    if let Some(table) = &packaging.rpm {
        faults.rpm(table, planner);
    }
    if let Some(table) = &packaging.easybuild {
        faults.easybuild(table, planner);
    }
    if let Some(table) = &packaging.guix {
        faults.guix(table);
    }
    let mut faults = faults.found;
    // Resolving finds bad conditions and placeholders, but would stop at any fault found above.
    if faults.is_empty() && planner.resolve_alone(&request(name)).is_ok() {
        for ecosystem in Ecosystem::ALL {
            faults.extend(as_exported(planner, name, ecosystem).err());
        }
    }
    if let Some(store) = store
        && faults.is_empty()
    {
        faults = file_lists(planner, store, &recipe).unwrap_or_else(|error| vec![error]);
    }
    faults
}

fn request(name: &str) -> Request {
    Request::for_names(&[name.to_owned()])
}

fn as_exported(planner: Planner, name: &str, ecosystem: Ecosystem) -> Result<(Package, Packaging)> {
    let mut request = request(name);
    packaging::mark(&mut request, ecosystem, None);
    let package = planner.resolve_alone(&request)?;
    let packaging = packaging::resolve(&planner, &request, &[&package], ecosystem)?.remove(0);
    Ok((package, packaging))
}

fn file_lists(planner: Planner, store: Store, recipe: &Recipe) -> Result<Vec<Error>> {
    let table = recipe.packaging.rpm.as_ref();
    if table.is_none_or(|table| table.file_lists().all(<[_]>::is_empty)) {
        return Ok(Vec::new());
    }
    // A package that cannot be planned here (for these GPUs, or without a pin) was never built.
    let Ok(Resolution { plan, .. }) = planner.resolve(&request(recipe.name())) else {
        return Ok(Vec::new());
    };
    let Some(record) = store.find(plan.nodes[plan.requested[0]].key)? else {
        return Ok(Vec::new());
    };
    let installed = store.output(record.output)?.manifest.entries;
    let (package, packaging) = as_exported(planner, recipe.name(), Ecosystem::Rpm)?;
    Ok(rpm::file_lists::compare(
        recipe, &package, &packaging, &installed,
    ))
}

fn all_names<'a>(lists: &[&'a [Entry<Names>]]) -> Vec<&'a String> {
    let entries = lists.iter().flat_map(|list| list.iter());
    entries.flat_map(|entry| entry.names.iter()).collect()
}

struct Faults<'a> {
    recipe: &'a Recipe,
    found: Vec<Error>,
}

impl Faults<'_> {
    /// Records a fault at the place where the recipe has `text`.
    fn add(&mut self, text: &str, fault: Diagnostic) {
        self.found.push(self.recipe.error_on(text, fault));
    }

    fn check<T>(&mut self, text: &str, outcome: Result<T>) {
        if let Err(error) = outcome {
            self.add(text, Diagnostic::of(&error));
        }
    }

    fn names(&mut self) {
        let packaging = &self.recipe.packaging;
        for tool in all_names(&[&packaging.build, &packaging.run]) {
            if let Err(fault) = Ecosystem::Rpm.data().tool(tool) {
                self.add(tool, fault);
            }
        }
        for variable in all_names(&[packaging.gpu_variables.as_deref().unwrap_or_default()]) {
            let flag = packaging::gpu_target_flag(self.recipe, variable);
            self.found.extend(flag.err());
        }
        for ecosystem in Ecosystem::ALL {
            let Some(common) = packaging.common(ecosystem) else {
                continue;
            };
            for entry in all_names(&[common.provided, common.build, common.run]) {
                match ecosystem {
                    Ecosystem::Rpm => self.check(entry, rpm::ensure_one_line(entry)),
                    Ecosystem::Easybuild => self.check(entry, easybuild::ensure_known(entry)),
                    Ecosystem::Guix => self.check(entry, guix::Input::shipped(entry)),
                }
            }
        }
    }

    fn rpm(&mut self, table: &Rpm, planner: Planner) {
        let recipe = self.recipe;
        if let Some(expression) = &table.license {
            self.found.extend(license::ids(recipe, expression).err());
        }
        for entry in all_names(&[&table.bundled]) {
            self.check(entry, rpm::bundled(entry));
        }
        // Any other entry is a package that replaces a dependency.
        for name in all_names(&[&table.devel_without]) {
            if !name.ends_with("-devel") && !planner.catalog.has(name) {
                self.add(name, planner.catalog.unknown(name));
            }
        }
        let entries = (table.file_lists().flatten())
            .chain(table.license_files.iter())
            .chain(table.doc_files.iter())
            .chain(table.remove.iter());
        for line in entries.flat_map(|entry| entry.files.iter()) {
            self.check(line, rpm::ensure_one_line(line));
        }
        if let (Some(prefix), Some(system)) = (&table.prefix, recipe.build.system) {
            self.check(prefix, rpm::ensure_supports_prefix(system));
        }
    }

    fn description(&mut self) {
        let recipe = self.recipe;
        let description = recipe.packaging.description.as_ref();
        if let Some(text) = description.or(recipe.package.description.as_ref()) {
            self.check(text, rpm::description_lines(text));
        }
    }

    fn easybuild(&mut self, table: &EasyBuild, planner: Planner) {
        for part in &table.parts {
            if !planner.catalog.has(part) {
                self.add(part, planner.catalog.unknown(part));
            }
        }
        let suffix = table.versionsuffix.as_ref();
        let suffix = suffix.map(|it| (it.to_string(), format!("1{}", it.render(|_| "1".into()))));
        let plain = table.versions.values().chain(&table.toolchain);
        for (written, text) in plain.map(|it| (it.clone(), it.clone())).chain(suffix) {
            if !recipe::is_name(&text) {
                let fault = diagnostic!("this cannot be part of an easyconfig's name");
                self.add(&written, fault.hint("use letters, digits and - _ . +"));
            }
        }
    }

    fn guix(&mut self, table: &Guix) {
        for hash in table.hashes.values().filter(|hash| !guix::is_base32(hash)) {
            let fault = diagnostic!("this hash is not in Guix's base32");
            self.add(
                hash,
                fault.hint("`guix hash -rx .` in a checkout prints it"),
            );
        }
        // The lint of the recipe itself reports a licence that is not SPDX.
        let expression = self.recipe.package.license.as_deref().unwrap_or_default();
        if license::ids(self.recipe, expression).is_ok() {
            self.found.extend(guix::licenses(self.recipe).err());
        }
    }
}
