//! Packs an environment as a tarball, an image or a wheel.

use super::{faulty, state::State};
use crate::{config::profile::Profiles, diagnostic::event, pack::Packing};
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
        if member.output.is_none() && packing.only.is_empty() {
            event::note(format!("{name} is an external, and is not packed"));
        }
    }
    let settings = &state.settings;
    let profiles = Profiles::new(&settings.profile_folders, &settings.recipe_folders)?;
    let (store, catalog) = (state.store()?, state.catalog()?);
    Ok(Report {
        path: packing.pack(generation, store, catalog, &profiles, &state.machine)?,
    })
}
