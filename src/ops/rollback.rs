//! Switches an environment to another of its generations.

use super::{faulty, state::State};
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

pub fn run(state: &State, options: &Options) -> Result<Report> {
    let environment = state.environment(options.prefix.as_deref())?;
    let generation = environment.roll_back(options.to)?;
    faulty::warn_of_generation(
        state,
        &environment.prefix,
        &environment.generation(generation)?,
    );
    Ok(Report {
        generation,
        prefix: environment.prefix,
    })
}
