//! Makes the project's environments hold exactly what the file and its locks say.

use super::{
    inputs::{Asked, Inputs},
    install::{self, Destination, Executor},
    lock,
    state::State,
};
use crate::{
    config::{
        lock::{Lock, LockPolicy},
        project::FILE_NAME,
    },
    diagnostic::{Hint, Kind},
};
use anyhow::{Result, bail, ensure};
use serde::Serialize;

pub struct Options {
    /// The environments; none for all.
    pub names: Vec<String>,
    pub executor: Executor,
}

#[derive(Serialize)]
pub struct Report {
    pub environments: Vec<Synced>,
}

#[derive(Serialize)]
pub struct Synced {
    /// Absent if the project has no named environments.
    pub environment: Option<String>,
    #[serde(flatten)]
    pub installed: install::Report,
}

pub fn run(state: &State, options: &Options) -> Result<Report> {
    let states = chosen(state, &options.names)?;
    let mut destinations = Vec::new();
    for state in &states {
        let inputs = Inputs::open(state)?;
        ensure_syncable(&inputs)?;
        let destination = Destination::new(inputs, &Asked::default(), None)?;
        destination.environment.current()?;
        destinations.push(destination);
    }
    let resolutions = install::resolve_all(&destinations)?;
    for (Destination { inputs, .. }, resolution) in destinations.iter().zip(&resolutions) {
        let is_followed = inputs.config.lock.as_ref().is_some_and(Lock::is_binding);
        let is_current = is_followed && resolution.drift.is_empty();
        if !inputs.state.settings.locked && !is_current {
            let previous = inputs.config.lock.as_ref().map(|lock| &lock.file);
            lock::write(inputs, &resolution.plan, previous, true)?;
        }
    }
    let reports = install::install_all(&destinations, resolutions, &options.executor, true)?;
    let synced = |(state, installed): (&State, _)| Synced {
        environment: state.environment_name().map(String::from),
        installed,
    };
    Ok(Report {
        environments: states.iter().zip(reports).map(synced).collect(),
    })
}

/// The environments that are named, or else all.
fn chosen(state: &State, names: &[String]) -> Result<Vec<State>> {
    let names = state.flags.environment.iter().chain(names);
    let named: Vec<_> = names
        .map(|name| state.choosing(Some(name)))
        .collect::<Result<_>>()?;
    if named.is_empty() {
        return state.each_environment();
    }
    // One environment would empty another that has its prefix, whichever of them is named.
    let mut all = state.choosing(None)?;
    all.flags.lock_file = None;
    all.each_environment()?;
    Ok(named)
}

fn ensure_syncable(inputs: &Inputs) -> Result<()> {
    let Inputs { state, config, .. } = inputs;
    let Some(project) = &state.project else {
        bail!(
            diagnostic!("there is no {FILE_NAME} in this folder or above it")
                .kind(Kind::Usage)
                .hint("write one with `packages = [\"rccl\"]`, or name it with --project")
        );
    };
    if project.listing().is_none() {
        let layer = project.layers.last().expect("it has a top level");
        let error = diagnostic!("missing key `packages`").hint("add `packages = [\"rccl\"]`");
        return Err(layer.document.error_at(&[], error));
    }
    if let Some(lock) = &config.lock {
        ensure!(
            lock.policy != LockPolicy::Enforce || lock.file.project.is_some(),
            diagnostic!(
                "{} was made from flags, and not from {} alone",
                lock.label,
                project.label
            )
            .kind(Kind::LockDrift)
            .hint(Hint::run(
                "run {}, or use `install --locked`",
                config.command("lock")
            ))
        );
    }
    Ok(())
}
