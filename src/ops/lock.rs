//! Writes a plan to the lock file, or under `--locked` only checks it.

use super::context::Context;
use crate::{
    event, files,
    plan::{
        Plan, Request,
        package::{Location, Source},
    },
    source::debian,
    text::{listed, shell_word},
};
use anyhow::Result;
use std::path::Path;

pub use crate::config::lock::LockFile as Report;

pub fn run(context: &Context, request: &Request) -> Result<Report> {
    let plan = context.plan(request)?;
    let lock = plan.lock_file(&context.config)?;
    let path = context.settings().lock_path();
    if context.settings().locked {
        event::status(format!("{} holds", path.display()));
    } else {
        files::write_atomically(&std::path::absolute(path)?, lock.text()?)?;
        event::status(format!("wrote {}", path.display()));
        warn_of_expiry(&plan, &lock, context.settings().lock_file.as_deref());
    }
    Ok(lock)
}

fn warn_of_expiry(plan: &Plan, lock: &Report, named_file: Option<&Path>) {
    let expires = |source: &Source| matches!(&source.location, Location::Debian { suite, .. } if debian::is_rolling(suite));
    let packages = plan.nodes.iter().map(|node| &node.package);
    let expiring: Vec<_> = packages
        .filter(|package| package.sources.iter().any(expires))
        .collect();
    if expiring.is_empty() {
        return;
    }
    let flag = match named_file {
        Some(path) => format!("--lock-file {}", shell_word(path)),
        None => "--locked".into(),
    };
    event::warn(
        diagnostic!(
            "the sources of {} are from Debian's testing or unstable, whose files expire when a newer version arrives",
            listed(expiring)
        )
        .hint(format!(
            "keep them: `rocbuild mirror create {} {flag} --out DIR`",
            lock.requested.join(" ")
        )),
    );
}
