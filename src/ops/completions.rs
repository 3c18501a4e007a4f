//! The names that a shell can complete.

use crate::{
    config::{Settings, profile::Profiles},
    gpu,
    recipe::Catalog,
};
use anyhow::Result;

pub struct Report {
    pub packages: Vec<String>,
    pub profiles: Vec<String>,
    pub gpus: Vec<String>,
}

/// It reads no project: a shell asks once, in whatever folder it starts in.
pub fn run(settings: &Settings) -> Result<Report> {
    let catalog = Catalog::new(&settings.recipe_folders)?;
    let profiles = Profiles::new(&settings.profile_folders, &settings.recipe_folders)?;
    // Any other file name could hold characters that the shell reads as code.
    let is_plain = |name: &&str| crate::recipe::is_name(name);
    Ok(Report {
        packages: catalog.names().filter(is_plain).map(String::from).collect(),
        profiles: profiles
            .names()
            .filter(is_plain)
            .map(String::from)
            .collect(),
        gpus: gpu::names().chain(["auto"]).map(String::from).collect(),
    })
}
