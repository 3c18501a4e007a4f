//! Gathers all that a plan downloads in a folder.

mod gather;

use super::{active_plan::ActivePlan, inputs::Inputs};
use crate::{
    config::project::MIRROR_FOLDER, diagnostic::Kind, plan::Request, recipe::Origin,
    text::address::Address,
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

pub fn run(inputs: &Inputs, options: &Options) -> Result<Report> {
    let folder = match &options.out {
        Some(folder) => folder.clone(),
        None => default_folder(inputs)?,
    };
    let active = ActivePlan::begin(inputs, &options.request)?;
    fs_err::create_dir_all(&folder)?;
    let files = gather::create(&inputs.builder()?, &active.plan, &folder)?;
    Ok(Report {
        files,
        origin: inputs.origin(),
        folder,
    })
}

/// The project's first mirror that is a folder, or else `mirror` beside its file.
fn default_folder(inputs: &Inputs) -> Result<PathBuf> {
    let Some(project) = &inputs.state.project else {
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
        .find(|mirror| Address::of(mirror).folder().is_some());
    Ok(local.map_or(inputs.state.in_project(MIRROR_FOLDER), PathBuf::from))
}
