//! Writes a plan to the lock file, or under `--locked` only checks it.

use super::context::Context;
use crate::{
    config::lock::LockFile,
    diff::{self, Change, Description},
    event,
    plan::{
        Plan, Request,
        package::{Location, Source},
    },
    source::debian,
    text::listed,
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

/// `is_of_project` says that the request is the project's own.
pub fn run(context: &Context, request: &Request, is_of_project: bool) -> Result<Report> {
    let plan = context.plan(request)?;
    if !context.settings().locked {
        return write(context, &plan, is_of_project);
    }
    event::status(format!("{} holds", context.lock_path().display()));
    Ok(Report {
        lock: plan.lock_file(&context.config)?,
        changes: Vec::new(),
    })
}

pub(super) fn write(context: &Context, plan: &Plan, is_of_project: bool) -> Result<Report> {
    let mut lock = plan.lock_file(&context.config)?;
    if is_of_project && context.flags.profiles.is_empty() {
        lock.project = context.config.project_digest;
    }
    let path = context.lock_path();
    let changes = match LockFile::read(&path) {
        Ok((old, _)) => diff::changes(Description::of_lock(&old), Description::of_lock(&lock)),
        Err(_) => Vec::new(),
    };
    lock.write(&path)?;
    event::status(format!("wrote {}", path.display()));
    for change in &changes {
        event::status(format!("  {change}"));
    }
    warn_of_expiry(context, plan);
    Ok(Report { lock, changes })
}

fn warn_of_expiry(context: &Context, plan: &Plan) {
    let expires = |source: &Source| matches!(&source.location, Location::Debian { suite, .. } if debian::is_rolling(suite));
    let packages = plan.nodes.iter().map(|node| &node.package);
    let expiring: Vec<_> = packages
        .filter(|package| package.sources.iter().any(expires))
        .collect();
    if expiring.is_empty() {
        return;
    }
    let command = context
        .renewal_command()
        .replacen(" lock", " mirror create --locked", 1);
    event::warn(
        diagnostic!(
            "the sources of {} are from Debian's testing or unstable, whose files expire when a newer version arrives",
            listed(expiring)
        )
        .hint(format!("keep them: `{command} --out DIR`")),
    );
}
