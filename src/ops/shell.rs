//! Opens a shell, or runs a command, in a package's build sandbox.

use super::{active_plan::ActivePlan, inputs::Inputs};
use crate::plan::Request;
use anyhow::Result;
use std::process::ExitStatus;

pub struct Options {
    pub request: Request,
    /// Whether to start from clean sources, even if a failed build was kept.
    pub fresh: bool,
    /// Empty for a shell.
    pub command: Vec<String>,
}

pub fn run(inputs: &Inputs, options: &Options) -> Result<ExitStatus> {
    let active = ActivePlan::begin(inputs, &options.request)?;
    let plan = &active.plan;
    let id = plan
        .find(&options.request.packages[0].name)
        .unwrap_or(plan.requested[0]);
    inputs
        .builder()?
        .shell(plan, id, options.fresh, &options.command)
}
