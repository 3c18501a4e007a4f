//! Gathers all that a plan downloads in a folder.

use super::{context::Context, planning::ActivePlan};
use crate::{
    mirror,
    plan::{Plan, Request},
    recipe::Origin,
};
use anyhow::Result;
use serde::Serialize;
use std::path::PathBuf;

pub struct Options {
    pub request: Request,
    pub out: PathBuf,
}

#[derive(Serialize)]
pub struct Report {
    pub files: Vec<PathBuf>,
    pub origin: Origin,
}

pub fn run(context: &Context, options: &Options) -> Result<Report> {
    let create = |plan: &Plan| mirror::create(&context.builder()?, plan, &options.out);
    let active = ActivePlan::begin(context, &options.request)?;
    let files =
        create(&active.plan).or_else(|error| create(&active.fall_back_to_upstream(error)?))?;
    Ok(Report {
        files,
        origin: context.origin(),
    })
}
