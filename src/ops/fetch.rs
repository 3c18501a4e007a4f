//! Downloads and verifies what a plan needs.

use super::{active_plan::ActivePlan, inputs::Inputs};
use crate::{
    digest::Digest,
    plan::{Plan, Request, package::Location},
    recipe::Version,
    source::git,
};
use anyhow::Result;
use serde::Serialize;
use std::path::PathBuf;

pub struct Options {
    pub request: Request,
    /// Whether to install the pinned toolchain too.
    pub toolchain: bool,
}

#[derive(Serialize)]
pub struct Report {
    pub sources: Vec<FetchedSource>,
}

#[derive(Serialize)]
pub struct FetchedSource {
    pub name: String,
    pub version: Version,
    pub path: PathBuf,
    /// Present for a git commit.
    pub tree_sha256: Option<Digest>,
}

pub fn run(inputs: &Inputs, options: &Options) -> Result<Report> {
    let active = ActivePlan::begin(inputs, &options.request)?;
    let sources = fetch_sources(inputs, &active.plan)?;
    if options.toolchain {
        inputs.builder()?.install_toolchain()?;
    }
    Ok(Report { sources })
}

fn fetch_sources(inputs: &Inputs, plan: &Plan) -> Result<Vec<FetchedSource>> {
    let fetcher = inputs.state.fetcher()?;
    let mut sources = Vec::new();
    for package in plan.packages() {
        for (source, path) in package.sources.iter().zip(fetcher.package(package)?) {
            let tree_sha256 = match &source.location {
                Location::Commit { commit, .. } => git::tree_hash(fetcher.root, commit)?,
                _ => None,
            };
            sources.push(FetchedSource {
                name: package.name.clone(),
                version: package.version.clone(),
                path,
                tree_sha256,
            });
        }
    }
    Ok(sources)
}
