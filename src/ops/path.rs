//! Finds the folder that holds a package's files.

use super::inputs::Inputs;
use crate::{
    diagnostic::{Diagnose, Diagnostic, Hint, rocbuild},
    plan::{Package, Request},
    recipe::Version,
};
use anyhow::Result;
use serde::Serialize;
use std::path::PathBuf;

#[derive(Serialize)]
pub struct Report {
    pub name: String,
    pub version: Version,
    pub path: PathBuf,
}

pub fn run(inputs: &Inputs, request: &Request) -> Result<Report> {
    let plan = inputs.plan(request)?;
    let node = &plan.nodes[plan.requested[0]];
    let package = &node.package;
    let path = match &package.external {
        Some(external) => external.prefix.clone(),
        None => {
            let store = inputs.state.store()?;
            let record = store.find(node.key)?.or_diagnose(|| not_built(package))?;
            store.tree(record.output)
        }
    };
    Ok(Report {
        name: package.name.clone(),
        version: package.version.clone(),
        path,
    })
}

pub(super) fn not_built(package: &Package) -> Diagnostic {
    diagnostic!("{package} has not been built with these options").hint(Hint::run(
        "run {}",
        rocbuild("install").argument(package.spec()),
    ))
}
