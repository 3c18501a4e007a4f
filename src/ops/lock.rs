//! Writes a plan to the lock file, or under `--locked` only checks it.

use super::{
    inputs::{Asked, Inputs},
    state::State,
};
use crate::{
    config::lock::{LockFile, LockPolicy},
    diagnostic::event,
    environment::diff::{self, Change, Description},
    plan::{Plan, Resolution},
};
use anyhow::Result;
use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub lock: LockFile,
    /// From the lock that was there before.
    pub changes: Vec<Change>,
}

pub(super) fn inputs<'a>(state: &'a State, asked: &Asked) -> Result<Inputs<'a>> {
    if state.flags.lock_file.is_none() {
        state.ensure_chosen()?;
    }
    let policy = match asked.packages.is_empty() {
        true => LockPolicy::Renew,
        false => LockPolicy::Ignore,
    };
    Inputs::with_policy(state, policy)
}

/// A mistake in any environment's plan shows before a lock is written.
pub fn run(states: &[State], asked: &Asked) -> Result<Vec<Report>> {
    let mut resolved = Vec::new();
    for state in states {
        let inputs = inputs(state, asked)?;
        resolved.push((inputs.resolve(&inputs.request(asked)?)?, inputs));
    }
    let mut reports = Vec::new();
    for (Resolution { plan, notices, .. }, inputs) in resolved {
        notices.into_iter().for_each(event::send);
        reports.push(match inputs.state.settings.locked {
            true => confirm(&inputs, &plan)?,
            false => write(&inputs, &plan, asked.is_empty())?,
        });
    }
    Ok(reports)
}

fn confirm(inputs: &Inputs, plan: &Plan) -> Result<Report> {
    event::status(format!("{} holds", inputs.state.lock_path().display()));
    Ok(Report {
        lock: plan.lock_file(&inputs.config)?,
        changes: Vec::new(),
    })
}

/// `is_of_project` says that the request is the project's own.
pub(super) fn write(inputs: &Inputs, plan: &Plan, is_of_project: bool) -> Result<Report> {
    let mut lock = plan.lock_file(&inputs.config)?;
    if is_of_project && inputs.state.flags.profiles.is_empty() {
        lock.project = inputs.config.project_digest;
    }
    let path = inputs.state.lock_path();
    let changes = match LockFile::read(&path) {
        Ok((old, _)) => diff::changes(Description::of_lock(&old), Description::of_lock(&lock)),
        Err(_) => Vec::new(),
    };
    lock.write(&path)?;
    event::status(format!("wrote {}", path.display()));
    for change in &changes {
        event::status(format!("  {change}"));
    }
    Ok(Report { lock, changes })
}
