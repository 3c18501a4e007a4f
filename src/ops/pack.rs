//! Packs an environment as a tarball or an image.

use super::{faulty, state::State};
use crate::{diagnostic::event, pack::Packing};
use anyhow::Result;
use serde::Serialize;
use std::path::{Path, PathBuf};

#[derive(Serialize)]
pub struct Report {
    pub path: PathBuf,
}

pub fn run(state: &State, prefix: Option<&Path>, packing: &Packing) -> Result<Report> {
    let (_, generation) = faulty::open_environment(state, prefix)?;
    let _root_lock = state.root()?.begin_work()?;
    for (name, member) in &generation.packages {
        if member.output.is_none() {
            event::note(format!("{name} is an external, and is not packed"));
        }
    }
    packing.pack(generation, state.store()?, state.catalog()?, &state.machine)?;
    Ok(Report {
        path: packing.out.to_owned(),
    })
}
