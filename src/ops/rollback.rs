//! Switches an environment to another of its generations.

use super::context::Context;
use anyhow::Result;
use serde::Serialize;
use std::path::PathBuf;

pub struct Options {
    pub prefix: Option<PathBuf>,
    /// The generation; absent for the one before the current.
    pub to: Option<u32>,
}

#[derive(Serialize)]
pub struct Report {
    pub prefix: PathBuf,
    pub generation: u32,
}

pub fn run(context: &Context, options: &Options) -> Result<Report> {
    let environment = context.environment(options.prefix.as_deref())?;
    Ok(Report {
        generation: environment.roll_back(options.to)?,
        prefix: environment.prefix,
    })
}
