//! Warns those who hold a build that its recipe has since marked as faulty.

use super::state::State;
use crate::{
    cache::Caches,
    config::{Config, lock::LockFile},
    diagnostic::{Diagnostic, Hint, event, rocbuild},
    environment::{Environment, generation::Generation, origins::Origins},
    plan::Plan,
    recipe::Catalog,
};
use anyhow::Result;
use std::{fmt::Display, path::Path};

fn warning(holder: impl Display, package: impl Display, why: &str) -> Diagnostic {
    diagnostic!("{holder} holds a faulty build of {package}: {why}")
}

/// A warning for each fault of the locked build of a package.
fn warnings(
    holder: impl Display,
    catalog: &Catalog,
    lock: &LockFile,
    name: &str,
) -> Vec<Diagnostic> {
    // A recipe that cannot be read is an error only in a plan that needs it.
    let Ok(recipe) = catalog.get(name) else {
        return Vec::new();
    };
    let package = format!("{name} {}", lock.packages[name].version);
    let faults = lock.faults(&recipe).into_iter();
    faults
        .map(|fault| warning(&holder, &package, &fault.why))
        .collect()
}

pub fn warn_of_lock(catalog: &Catalog, config: &Config) {
    let Some(lock) = config.lock.as_ref().filter(|lock| lock.is_binding()) else {
        return;
    };
    for name in lock.file.packages.keys() {
        for warning in warnings(&lock.label, catalog, &lock.file, name) {
            event::warn(warning.hint(Hint::run(
                "{} takes the fixed recipe; then install again",
                config.command("lock"),
            )));
        }
    }
}

/// The environment that a verb puts to use, and its current generation.
pub fn open_environment(state: &State, prefix: Option<&Path>) -> Result<(Environment, Generation)> {
    let environment = state.environment(prefix)?;
    let generation = environment.open()?.generation;
    warn_of_generation(state, &environment.prefix, &generation);
    Ok((environment, generation))
}

/// An environment must stay usable without its recipes and locks, so an error here is no failure.
pub fn warn_of_generation(state: &State, prefix: &Path, generation: &Generation) {
    let Ok(catalog) = state.catalog() else {
        return;
    };
    let has_faults = |name: &&String| catalog.get(name).is_ok_and(|it| !it.faulty.is_empty());
    for name in generation.packages.keys().filter(has_faults) {
        let Ok(origins) = Origins::of(generation) else {
            return;
        };
        let Some((lock, _)) = origins.get(name) else {
            continue;
        };
        let mut command = rocbuild("install")
            .argument(name)
            .flag("prefix", prefix.display());
        let targets = &generation.packages[name].gpu_targets;
        if !targets.is_empty() {
            command = command.flag("gpu", targets.join(","));
        }
        for warning in warnings(prefix.display(), catalog, lock, name) {
            event::warn(
                warning
                    .hint(Hint::run(
                        "install it again with the options that it had, as in {}",
                        command.clone(),
                    ))
                    .hint(Hint::run(
                        "if it came from a lock, run {} first",
                        rocbuild("lock"),
                    )),
            );
        }
    }
}

/// Caches cannot be listed, so this asks for the key that the package had before its fix.
pub fn warn_of_caches(caches: &Caches, plan: &Plan) {
    for id in plan.ids() {
        let package = plan.package(id);
        for fault in package
            .recipe
            .iter()
            .flat_map(|it| it.faults(&package.version))
        {
            if let Some(key) = plan.key_before_patch(id, &fault.before_patch)
                && let Some(offer) = caches.find(key, package)
                && caches.find(plan.nodes[id].key, package).is_none()
            {
                let warning = warning(format!("cache {}", offer.from), package, &fault.why);
                event::warn(warning.hint(Hint::run(
                    "that build is not used; once the fixed one is built, {} shares it",
                    rocbuild("cache push").same_packages(),
                )));
            }
        }
    }
}
