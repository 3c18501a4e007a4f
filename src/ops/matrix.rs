//! `install --matrix`: an environment for each set of GPU targets.

use super::{
    context::Context,
    install::{self, Destination},
};
use crate::gpu::Targets;
use anyhow::Result;
use serde::Serialize;
use std::path::Path;

#[derive(Serialize)]
pub struct Report {
    pub environments: Vec<install::Report>,
}

/// Each distinct set, of which there is at least one, goes beside the prefix with its targets added
/// to the name.
pub fn run(context: &Context, options: &install::Options, sets: &[Targets]) -> Result<Report> {
    let base = context.environment(options.prefix.as_deref())?.prefix;
    let mut destinations = Vec::new();
    for (position, set) in sets.iter().enumerate() {
        if sets[..position].contains(set) {
            continue;
        }
        let mut prefix = base.clone().into_os_string();
        // A colon would split the prefix in PATH.
        prefix.push(format!("-{}", set.joined("-").replace(':', "_")));
        destinations.push(Destination {
            environment: context.environment(Some(Path::new(&prefix)))?,
            context: Context::from_config(context.config.for_targets(set))?,
        });
    }
    let environments = install::run_for_each(&destinations, options)?;
    Ok(Report { environments })
}
