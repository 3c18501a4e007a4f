//! Makes a bill of materials for a plan, an environment or a pack.

use super::context::Context;
use crate::{host::Machine, plan::Request, sbom, toolchain::Toolchain};
use anyhow::{Context as _, Result};
use jiff::Timestamp;
use std::path::Path;

pub use crate::pack::read_bill as of_pack;
pub use sbom::SpdxDocument as Report;

pub fn of_plan(context: &Context, request: &Request) -> Result<Report> {
    let components = sbom::of_plan(&context.plan(request)?, context.store()?)?;
    let tools = match &context.toolchain {
        Toolchain::Pinned(pinned) => Some(&**pinned),
        Toolchain::Host(_) => None,
    };
    Ok(sbom::document(
        &components,
        tools,
        creation_time(&context.machine)?,
    ))
}

pub fn of_environment(context: &Context, prefix: Option<&Path>) -> Result<Report> {
    let generation = context.environment(prefix)?.open()?.generation;
    let components = sbom::of_generation(&generation, context.catalog()?)?;
    Ok(sbom::document(
        &components,
        None,
        creation_time(&context.machine)?,
    ))
}

fn creation_time(machine: &Machine) -> Result<Timestamp> {
    let Some(text) = machine.variable("SOURCE_DATE_EPOCH") else {
        return Ok(Timestamp::now());
    };
    let seconds = text.to_string_lossy().trim().parse().ok();
    let time = seconds.and_then(|seconds| Timestamp::from_second(seconds).ok());
    time.context("SOURCE_DATE_EPOCH is not a number of seconds")
}
