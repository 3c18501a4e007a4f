//! Says how a package's output was made.

use super::{inputs::Inputs, path::not_built};
use crate::{diagnostic::Diagnose, plan::Request};
use anyhow::Result;

/// The statement as its builder recorded it. That may have been another release of rocbuild.
pub type Report = serde_json::Value;

pub fn run(inputs: &Inputs, request: &Request) -> Result<Report> {
    let plan = inputs.plan(request)?;
    let node = &plan.nodes[plan.requested[0]];
    let record = inputs.state.store()?.record(node.key)?;
    Ok(record.or_diagnose(|| not_built(&node.package))?.provenance)
}
