//! Packs an environment as a tarball or an image.

use super::context::Context;
use crate::{event, pack::Packing};
use anyhow::Result;
use serde::Serialize;
use std::path::{Path, PathBuf};

#[derive(Serialize)]
pub struct Report {
    pub path: PathBuf,
}

pub fn run(context: &Context, prefix: Option<&Path>, packing: &Packing) -> Result<Report> {
    let generation = context.environment(prefix)?.open()?.generation;
    let _root_lock = context.root()?.begin_work()?;
    for (name, member) in &generation.packages {
        if member.output.is_none() {
            event::note(format!("{name} is an external, and is not packed"));
        }
    }
    packing.pack(
        generation,
        context.store()?,
        context.catalog()?,
        &context.machine,
    )?;
    Ok(Report {
        path: packing.out.to_owned(),
    })
}
