//! Makes a bill of materials for a plan, an environment or a pack.

use super::{faulty, inputs::Inputs, state::State};
use crate::{host::Machine, plan::Request, sbom, toolchain::Toolchain};
use anyhow::{Context, Result};
use jiff::Timestamp;
use std::path::Path;

pub use crate::pack::read_bill as of_pack;
pub use sbom::SpdxDocument as Report;

pub fn of_plan(inputs: &Inputs, request: &Request) -> Result<Report> {
    let components = sbom::of_plan(&inputs.plan(request)?, inputs.state.store()?)?;
    let tools = match &inputs.toolchain {
        Toolchain::Pinned(pinned) => Some(&**pinned),
        Toolchain::Host(_) => None,
    };
    Ok(sbom::document(
        &components,
        tools,
        creation_time(&inputs.state.machine)?,
    ))
}

pub fn of_environment(state: &State, prefix: Option<&Path>) -> Result<Report> {
    let (_, generation) = faulty::open_environment(state, prefix)?;
    let components = sbom::of_generation(&generation, state.catalog()?)?;
    Ok(sbom::document(
        &components,
        None,
        creation_time(&state.machine)?,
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
