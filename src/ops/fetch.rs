//! Downloads and verifies what a plan needs.

use super::{context::Context, planning::ActivePlan};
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

pub fn run(context: &Context, options: &Options) -> Result<Report> {
    let active = ActivePlan::begin(context, &options.request)?;
    let sources = fetch_sources(context, &active.plan)
        .or_else(|error| fetch_sources(context, &active.fall_back_to_upstream(error)?))?;
    if options.toolchain {
        context.builder()?.install_toolchain()?;
    }
    Ok(Report { sources })
}

fn fetch_sources(context: &Context, plan: &Plan) -> Result<Vec<FetchedSource>> {
    let fetcher = context.fetcher()?;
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
