//! `--for`: what a consumer needs of a plan, and the libraries that an environment gives it.

use super::state::State;
use crate::{
    audit::{self, Consumer},
    diagnostic::{Hint, event, rocbuild},
    elf::{dynamic, symbols},
    environment::Environment,
    files,
    plan::needs::{LibraryNeeds, Needs},
    text::listed,
};
use anyhow::{Result, ensure};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

/// What the consumer asks of the libraries that recipes describe.
pub fn needs(state: &State, path: &Path) -> Result<Needs> {
    let consumer = Consumer::read(path, &state.machine)?;
    let mut libraries = BTreeMap::new();
    let mut known = Vec::new();
    for recipe in state.catalog()?.readable() {
        let Some(api) = &recipe.api else {
            continue;
        };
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
    Ok(Needs {
        consumer: path.to_owned(),
        libraries,
    })
}

/// The value for LD_PRELOAD: the libraries of the requested packages that the consumer links to.
/// Preloading is the one setting that goes before a consumer's RPATH.
pub fn preloads(state: &State, environment: &Environment, path: &Path) -> Result<Vec<PathBuf>> {
    let consumer = Consumer::read(path, &state.machine)?;
    let current = environment.open()?;
    let generation = current.generation;
    // In the store, a library has none of its dependencies beside it.
    let folder = environment.tree(current.number).join("lib");
    let mut preloads = Vec::new();
    for (package, output) in generation.outputs(state.store()?)? {
        if !generation.requested.contains(package) {
            continue;
        }
        let recipe = state.catalog()?.get(package).ok();
        let api = recipe.as_ref().and_then(|recipe| recipe.api.as_ref());
        let prefixes = api.map_or(&[][..], |api| &api.symbol_prefixes);
        for library in audit::shared_libraries(&output.tree)? {
            let library = folder.join(files::name_of(&library));
            let name = audit::family(&files::name_of(&library));
            let Some(needs) = consumer.needs_of(&name, prefixes)? else {
                continue;
            };
            // The consumer's own copy would supply the rest, and the two would share no state.
            let lacking = lacking(&library, needs)?;
            ensure!(
                lacking.is_empty(),
                diagnostic!(
                    "this environment's {name} lacks {}, which {} needs",
                    listed(lacking),
                    path.display()
                )
                .hint(Hint::run(
                    "run {}",
                    rocbuild("install")
                        .argument(package)
                        .flag("for", path.display())
                        .flag("prefix", environment.prefix.display())
                ))
            );
            ensure!(
                !library.to_string_lossy().contains([' ', ':']),
                diagnostic!("LD_PRELOAD cannot name {}", library.display())
                    .hint("use a --prefix whose path has no space or colon")
            );
            preloads.push(library);
        }
    }
    ensure!(
        !preloads.is_empty(),
        diagnostic!(
            "{} links to no library of {}",
            path.display(),
            listed(&generation.requested)
        )
        .hint("name the framework's library or its virtual environment, or leave --for out")
    );
    Ok(preloads)
}

fn lacking(library: &Path, mut needs: LibraryNeeds) -> Result<Vec<String>> {
    let data = files::map(library)?;
    let soname = dynamic::read(&data)?.and_then(|dynamic| dynamic.soname);
    let soname = format!("{}.", soname.unwrap_or_default());
    needs
        .sonames
        .retain(|needed| !soname.starts_with(&format!("{needed}.")));
    for symbol in symbols::read(&data)?.defined {
        needs.symbols.remove(&*String::from_utf8_lossy(symbol.name));
    }
    Ok(needs.sonames.into_iter().chain(needs.symbols).collect())
}
