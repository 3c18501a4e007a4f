//! Writes recipes for another packaging system.

use super::context::Context;
use crate::{
    config::Taken,
    digest::Digest,
    event, export,
    gpu::GpuChoice,
    plan::Request,
    recipe::{Origin, packaging::Ecosystem},
    toolchain::ToolchainKind,
};
use anyhow::Result;
use serde::Serialize;
use std::{collections::BTreeMap, path::PathBuf};

pub struct Options {
    pub request: Request,
    pub ecosystem: Ecosystem,
    pub out: PathBuf,
    /// The digest of each git commit's archive.
    pub checksums: BTreeMap<String, Digest>,
}

#[derive(Serialize)]
pub struct Report {
    pub files: Vec<PathBuf>,
}

pub fn run(context: &Context, options: Options) -> Result<Report> {
    if let Some(lock) = context
        .config
        .lock
        .as_ref()
        .filter(|lock| lock.is_enforced || lock.taken == Taken::Everything)
    {
        // Exports need the whole recipes, so the lock's own cannot stand in for changed ones.
        let mut config = context.config.clone();
        config.settings.sources = config.stated_origin();
        config.lock = None;
        let plan = Context::from_config(config)?.plan_quietly(&options.request);
        match plan.and_then(|plan| context.ensure_no_drift(&plan)) {
            Err(error) if lock.is_enforced => return Err(error),
            Err(_) => event::warn(format!(
                "what is exported differs from {}; --locked says how",
                lock.label
            )),
            Ok(()) => {}
        }
    }
    let context = for_other_machines(context)?;
    let mut host = context.host_facts();
    host.detection = context.detect_gpus()?;
    host.origin = context.settings().sources.unwrap_or(Origin::Upstream);
    let inputs = export::ExportInputs {
        ecosystem: options.ecosystem,
        planner: context.planner(&host)?,
        checksums: options.checksums,
        root: context.root().ok(),
    };
    let files = export::generate(&inputs, options.request)?.save(&options.out)?;
    Ok(Report { files })
}

/// The files are for other machines, so this one's GPUs and toolchain count only if a flag asks.
fn for_other_machines(context: &Context) -> Result<Context> {
    let mut config = context.config.clone();
    if config.settings.gpu.is_none() && matches!(config.profile.gpu, GpuChoice::Auto) {
        config = config.for_targets(&config.profile.fallback_gpu);
    }
    config.profile.toolchain = ToolchainKind::Host;
    Context::from_config(config)
}
