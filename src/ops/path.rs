//! Finds the folder that holds a package's files.

use super::context::Context;
use crate::{
    diagnostic::{Diagnose, Diagnostic},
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

pub fn run(context: &Context, request: &Request) -> Result<Report> {
    let plan = context.plan(request)?;
    let node = &plan.nodes[plan.requested[0]];
    let package = &node.package;
    let path = match &package.external {
        Some(external) => external.prefix.clone(),
        None => {
            let store = context.store()?;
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
    diagnostic!("{package} has not been built with these options")
        .hint(format!("run `rocbuild install {}`", package.spec()))
}
