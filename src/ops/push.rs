//! Signs built packages and puts them in a cache.

use super::{active_plan::ActivePlan, inputs::Inputs};
use crate::{
    cache::{
        backend::Backend,
        keys,
        push::{Pushed, Pusher},
    },
    diagnostic::{Diagnostic, Hint, Kind, rocbuild},
    plan::Request,
};
use anyhow::{Result, bail, ensure};
use serde::Serialize;
use std::path::PathBuf;

pub struct Options {
    pub request: Request,
    /// The file of the secret key.
    pub key: Option<PathBuf>,
    /// Whether to sign entries that another key has signed.
    pub resign: bool,
}

#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub outcome: Pushed,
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

pub fn run(inputs: &Inputs, options: &Options) -> Result<Report> {
    let location = match (
        inputs.state.flags.caches.as_slice(),
        inputs.config.settings.caches.first(),
    ) {
        ([named], _) => named,
        ([], Some(first_of_project)) => first_of_project,
        _ => bail!("push needs exactly one --cache"),
    };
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
    let backend = Backend::new(location, &inputs.state.machine)?;
    let secret = keys::read_secret(&key, &inputs.state.machine)?;
    ensure!(
        backend.is_local() || !inputs.config.settings.offline,
        "--offline forbids pushing to {}",
        backend.label
    );
    let pusher = Pusher {
        backend: &backend,
        secret: &secret,
        resign: options.resign,
        store: inputs.state.store()?,
    };
    let active = ActivePlan::begin(inputs, &options.request)?;
    let outcome = pusher.push(&active.plan)?;
    Ok(Report { outcome })
}
