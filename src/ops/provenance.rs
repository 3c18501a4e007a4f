//! Says how a package's output was made.

use super::{context::Context, path::not_built};
use crate::{diagnostic::Diagnose, plan::Request};
use anyhow::Result;

/// The statement as its builder recorded it. That may have been another release of rocbuild.
pub type Report = serde_json::Value;

pub fn run(context: &Context, request: &Request) -> Result<Report> {
    let plan = context.plan(request)?;
    let node = &plan.nodes[plan.requested[0]];
    let record = context.store()?.record(node.key)?;
    Ok(record.or_diagnose(|| not_built(&node.package))?.provenance)
}
