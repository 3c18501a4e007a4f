//! Takes packages out of an environment.

use super::state::State;
use anyhow::Result;
use std::path::PathBuf;

pub struct Options {
    pub prefix: Option<PathBuf>,
    pub names: Vec<String>,
}

pub use super::rollback::Report;

pub fn run(state: &State, options: &Options) -> Result<Report> {
    let environment = state.environment(options.prefix.as_deref())?;
    // Before the root is touched, so that a wrong --prefix leaves nothing behind.
    environment.open()?;
    let _root_lock = state.root()?.begin_work()?;
    let changed = environment.change(state.store()?, |generation| {
        generation.remove(&options.names)
    })?;
    Ok(Report {
        prefix: environment.prefix,
        generation: changed.number,
    })
}
