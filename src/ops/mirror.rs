//! Gathers all that a plan downloads in a folder.

use super::{context::Context, planning::ActivePlan};
use crate::{
    config::project::MIRROR_FOLDER,
    diagnostic::Kind,
    mirror,
    plan::{Plan, Request},
    recipe::Origin,
};
use anyhow::{Result, bail};
use serde::Serialize;
use std::path::PathBuf;

pub struct Options {
    pub request: Request,
    pub out: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Report {
    pub files: Vec<PathBuf>,
    pub origin: Origin,
    pub folder: PathBuf,
}

pub fn run(context: &Context, options: &Options) -> Result<Report> {
    let folder = match &options.out {
        Some(folder) => folder.clone(),
        None => default_folder(context)?,
    };
    let create = |plan: &Plan| mirror::create(&context.builder()?, plan, &folder);
    let active = ActivePlan::begin(context, &options.request)?;
    fs_err::create_dir_all(&folder)?;
    let files =
        create(&active.plan).or_else(|error| create(&active.fall_back_to_upstream(error)?))?;
    Ok(Report {
        files,
        origin: context.origin(),
        folder,
    })
}

/// The project's first mirror that is a folder, or else `mirror` beside its file.
fn default_folder(context: &Context) -> Result<PathBuf> {
    let Some(project) = &context.project else {
        bail!(
            diagnostic!("outside a project, the mirror needs a folder")
                .kind(Kind::Usage)
                .hint("pass --out DIR")
        );
    };
    let local = project
        .settings()
        .mirrors
        .into_iter()
        .find(|mirror| !mirror.contains("://"));
    Ok(local.map_or(context.in_project(MIRROR_FOLDER), PathBuf::from))
}
