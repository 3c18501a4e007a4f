//! Signs built packages and puts them in a cache.

use super::{active_plan::ActivePlan, inputs::Inputs, state::State};
use crate::{
    builder::compile_cache::shared,
    cache::{
        backend::Backend,
        keys,
        push::{Pushed, Pusher},
    },
    diagnostic::{Diagnostic, Hint, Kind, event, rocbuild},
    plan::{Plan, Request},
};
use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use std::{collections::BTreeSet, path::PathBuf};

pub struct Options {
    pub request: Request,
    /// The file of the secret key.
    pub key: Option<PathBuf>,
    /// Whether to sign entries that another key has signed.
    pub resign: bool,
    /// Whether to push the results of the packages' compiles too.
    pub compiles: bool,
}

#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub outcome: Pushed,
    /// With `--compiles`, the packages whose compile results were pushed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compiles: Option<Vec<String>>,
}

impl Report {
    pub fn failure(&self) -> Option<Diagnostic> {
        let conflicts = &self.outcome.conflicts;
        if conflicts.is_empty() {
            return None;
        }
        let failure = diagnostic!(
            "reproducibility failure: the cache has other bytes for {}",
            conflicts.join(", ")
        )
        .kind(Kind::CheckFailed)
        .hint(Hint::run(
            "in an empty --root, {} with this --cache and --trust shows what varies",
            rocbuild("reproduce").same_packages(),
        ));
        Some(failure)
    }
}

/// The one `--cache`, or else the project's first.
pub(super) fn cache_to_change(state: &State, verb: &str) -> Result<Backend> {
    let location = match (state.flags.caches.as_slice(), state.settings.caches.first()) {
        ([named], _) => named,
        ([], Some(first_of_project)) => first_of_project,
        _ => bail!("{verb} needs exactly one --cache"),
    };
    ensure!(
        !state.settings.offline || !Backend::is_remote(location),
        "--offline forbids reaching the cache {location}"
    );
    Backend::new(location, &state.machine)
}

pub fn run(inputs: &Inputs, options: &Options) -> Result<Report> {
    let backend = cache_to_change(inputs.state, "push")?;
    let key = options
        .key
        .clone()
        .unwrap_or(inputs.state.in_project("rocbuild.key"));
    ensure!(
        options.key.is_some() || key.exists(),
        diagnostic!("no --key was given, and there is no {}", key.display())
            .kind(Kind::Usage)
            .hint(Hint::run(
                "{} makes one; keep it out of version control",
                rocbuild("cache keygen")
            ))
    );
    let secret = keys::read_secret(&key, &inputs.state.machine)?;
    let pusher = Pusher {
        backend: &backend,
        secret: &secret,
        resign: options.resign,
        store: inputs.state.store()?,
    };
    let active = ActivePlan::begin(inputs, &options.request)?;
    push(&pusher, &active.plan, options).map_err(|error| backend.explain_denial(error))
}

fn push(pusher: &Pusher, plan: &Plan, options: &Options) -> Result<Report> {
    let outcome = pusher.push(plan)?;
    let compiles = options
        .compiles
        .then(|| push_compiles(pusher, plan, &outcome));
    Ok(Report {
        compiles: compiles.transpose()?,
        outcome,
    })
}

/// Returns the names of the packages that had any.
fn push_compiles(pusher: &Pusher, plan: &Plan, outcome: &Pushed) -> Result<Vec<String>> {
    let root = pusher.store.root;
    let accepted = BTreeSet::from_iter(outcome.pushed.iter().chain(&outcome.present));
    let mut pushed = Vec::new();
    for id in plan.ids() {
        let package = plan.package(id);
        if !accepted.contains(&package.name) {
            continue;
        }
        let scratch = root.scratch()?;
        let results = scratch.path().join("results");
        if shared::gather(root, &plan.nodes[id], &results)? {
            let cache = &pusher.backend.label;
            pusher
                .push_compiles(plan, id, &results)
                .with_context(|| format!("cannot push the compiles of {package} to {cache}"))?;
            pushed.push(package.name.clone());
        } else if plan.requested.contains(&id) && !pusher.has_compiles(plan, id)? {
            event::warn(
                diagnostic!("this root has no compile results of {package}")
                    .hint("only a build with clang in this root leaves them, until `gc --caches`"),
            );
        }
    }
    Ok(pushed)
}
