//! Signs built packages and puts them in a cache.

use super::{context::Context, planning::ActivePlan};
use crate::{
    cache::{
        backend::Backend,
        keys,
        push::{Pushed, Pusher},
    },
    diagnostic::{Diagnostic, Kind},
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
        let failure = diagnostic!("reproducibility failure: the cache has other bytes for {}", conflicts.join(", "))
            .kind(Kind::CheckFailed)
            .hint("in an empty --root, `rocbuild reproduce` with this --cache and --trust shows what varies");
        Some(failure)
    }
}

pub fn run(context: &Context, options: &Options) -> Result<Report> {
    let location = match (
        context.flags.caches.as_slice(),
        context.settings().caches.first(),
    ) {
        ([named], _) => named,
        ([], Some(first_of_project)) => first_of_project,
        _ => bail!("push needs exactly one --cache"),
    };
    let key = options
        .key
        .clone()
        .unwrap_or(context.in_project("rocbuild.key"));
    ensure!(
        options.key.is_some() || key.exists(),
        diagnostic!("no --key was given, and there is no {}", key.display())
            .kind(Kind::Usage)
            .hint("`rocbuild cache keygen` makes one; keep it out of version control")
    );
    let backend = Backend::new(location, &context.machine)?;
    let secret = keys::read_secret(&key, &context.machine)?;
    ensure!(
        backend.is_local() || !context.settings().offline,
        "--offline forbids pushing to {}",
        backend.label
    );
    let pusher = Pusher {
        backend: &backend,
        secret: &secret,
        resign: options.resign,
        store: context.store()?,
    };
    let active = ActivePlan::begin(context, &options.request)?;
    let outcome = pusher.push(&active.plan)?;
    Ok(Report { outcome })
}
