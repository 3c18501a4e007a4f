//! Lists recipes, profiles, installed packages or generations.

use super::context::Context;
use crate::{
    environment::generation::Member,
    key::OutputId,
    recipe::{Version, schema::Status},
};
use anyhow::Result;
use serde::Serialize;
use std::{collections::BTreeSet, path::Path};

#[derive(Serialize)]
pub struct ListedRecipe {
    pub name: String,
    pub summary: String,
    pub versions: Vec<ListedVersion>,
}

#[derive(Serialize)]
pub struct ListedVersion {
    pub version: Version,
    pub status: Option<Status>,
}

#[derive(Serialize)]
pub struct ListedProfile {
    pub name: String,
    pub summary: String,
}

#[derive(Serialize)]
pub struct InstalledPackage {
    pub name: String,
    pub version: String,
    pub requested: bool,
    /// Absent for an external.
    pub output: Option<OutputId>,
    pub gpu_targets: Vec<String>,
}

#[derive(Serialize)]
pub struct ListedGeneration {
    pub generation: u32,
    pub current: bool,
    pub requested: BTreeSet<String>,
    /// The requested packages, by name.
    #[serde(skip)]
    pub members: Vec<(String, Member)>,
}

pub fn recipes(context: &Context) -> Result<Vec<ListedRecipe>> {
    let catalog = context.catalog()?;
    let mut listed = Vec::new();
    for name in catalog.names() {
        let recipe = catalog.get(name)?;
        let versions = recipe
            .versions
            .iter()
            .map(|(version, release)| ListedVersion {
                version: version.clone(),
                status: release.status,
            });
        listed.push(ListedRecipe {
            name: name.to_owned(),
            summary: recipe.package.summary.clone().unwrap_or_default(),
            versions: versions.collect(),
        });
    }
    Ok(listed)
}

pub fn profiles(context: &Context) -> Result<Vec<ListedProfile>> {
    let mut listed = Vec::new();
    for name in context.profiles.names() {
        listed.push(ListedProfile {
            name: name.to_owned(),
            summary: context.profiles.file(name)?.summary.unwrap_or_default(),
        });
    }
    Ok(listed)
}

pub fn installed(context: &Context, prefix: Option<&Path>) -> Result<Vec<InstalledPackage>> {
    let generation = context.environment(prefix)?.open()?.generation;
    let mut listed = Vec::new();
    for (name, member) in generation.packages {
        listed.push(InstalledPackage {
            requested: generation.requested.contains(&name),
            name,
            version: member.version,
            output: member.output,
            gpu_targets: member.gpu_targets,
        });
    }
    Ok(listed)
}

pub fn generations(context: &Context, prefix: Option<&Path>) -> Result<Vec<ListedGeneration>> {
    let environment = context.environment(prefix)?;
    let current = environment.open()?.number;
    let mut listed = Vec::new();
    for number in environment.numbers()? {
        let generation = environment.generation(number)?;
        let members = generation.packages.into_iter();
        listed.push(ListedGeneration {
            generation: number,
            current: number == current,
            members: members
                .filter(|(name, _)| generation.requested.contains(name))
                .collect(),
            requested: generation.requested,
        });
    }
    Ok(listed)
}
