//! Makes a bill of materials for a plan.

use super::context::Context;
use crate::{host::Machine, plan::Request, sbom};
use anyhow::{Context as _, Result};
use jiff::Timestamp;

pub use sbom::SpdxDocument as Report;

pub fn run(context: &Context, request: &Request) -> Result<Report> {
    let plan = context.plan(request)?;
    let created = creation_time(&context.machine)?;
    sbom::document(&plan, &context.toolchain, context.store()?, created)
}

fn creation_time(machine: &Machine) -> Result<Timestamp> {
    let Some(text) = machine.variable("SOURCE_DATE_EPOCH") else {
        return Ok(Timestamp::now());
    };
    let seconds = text.to_string_lossy().trim().parse().ok();
    let time = seconds.and_then(|seconds| Timestamp::from_second(seconds).ok());
    time.context("SOURCE_DATE_EPOCH is not a number of seconds")
}
