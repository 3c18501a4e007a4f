//! Takes packages out of an environment.

use super::context::Context;
use anyhow::Result;
use serde::Serialize;
use std::path::PathBuf;

pub struct Options {
    pub prefix: Option<PathBuf>,
    pub names: Vec<String>,
}

#[derive(Serialize)]
pub struct Report {
    pub prefix: PathBuf,
    pub generation: u32,
}

pub fn run(context: &Context, options: &Options) -> Result<Report> {
    let environment = context.environment(options.prefix.as_deref())?;
    // Before the root is touched, so that a wrong --prefix leaves nothing behind.
    environment.open()?;
    let _root_lock = context.root()?.begin_work()?;
    let changed = environment.change(context.store()?, |generation| {
        generation.remove(&options.names)
    })?;
    Ok(Report {
        prefix: environment.prefix,
        generation: changed.number,
    })
}
