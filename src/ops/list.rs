//! Lists recipes, profiles, installed packages, generations or environments.

use super::{faulty, state::State};
use crate::{
    config::{overrides::Override, profile::Profiles},
    digest::key::OutputId,
    environment::{Environment, generation::Generation, origins::Origins},
    files,
    recipe::{Origin, Value, Version, schema::Status},
};
use anyhow::Result;
use serde::Serialize;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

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
    /// The only origin of sources that the status holds for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub built_from: Option<Origin>,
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
    /// Those that are not at the default of today's recipe.
    pub options: BTreeMap<String, Value>,
    pub overrides: Vec<String>,
}

#[derive(Serialize)]
pub struct ListedGeneration {
    pub generation: u32,
    pub current: bool,
    pub requested: BTreeSet<String>,
    /// These two are absent from the records of older releases.
    pub created: Option<String>,
    pub command: Option<String>,
    pub packages: Vec<ListedMember>,
}

#[derive(Serialize)]
pub struct ListedMember {
    pub name: String,
    pub version: String,
    pub gpu_targets: Vec<String>,
    /// Those that are not at the default of today's recipe.
    pub options: BTreeMap<String, Value>,
    pub overrides: Vec<String>,
}

#[derive(Serialize)]
pub struct ListedEnvironment {
    pub prefix: PathBuf,
    pub generations: usize,
    /// The size of the outputs that its generations use.
    pub bytes: u64,
    /// The part of that which no other environment uses.
    pub own_bytes: u64,
}

/// All the recipes, or the named one.
pub fn recipes(state: &State, name: Option<&str>) -> Result<Vec<ListedRecipe>> {
    let catalog = state.catalog()?;
    let mut listed = Vec::new();
    for name in name.map_or(Vec::from_iter(catalog.names()), |name| vec![name]) {
        let recipe = catalog.get(name)?;
        let versions = recipe
            .versions
            .iter()
            .map(|(version, release)| ListedVersion {
                version: version.clone(),
                status: release.status,
                built_from: release.built_from,
            });
        listed.push(ListedRecipe {
            name: name.to_owned(),
            summary: recipe.package.summary.clone().unwrap_or_default(),
            versions: versions.collect(),
        });
    }
    Ok(listed)
}

pub fn profiles(state: &State) -> Result<Vec<ListedProfile>> {
    let mut listed = Vec::new();
    let settings = &state.settings;
    let profiles = Profiles::new(&settings.profile_folders, &settings.recipe_folders)?;
    for name in profiles.names() {
        listed.push(ListedProfile {
            name: name.to_owned(),
            summary: profiles.file(name)?.summary.unwrap_or_default(),
        });
    }
    Ok(listed)
}

pub fn installed(state: &State, prefix: Option<&Path>) -> Result<Vec<InstalledPackage>> {
    let (_, generation) = faulty::open_environment(state, prefix)?;
    let mut listed = Vec::new();
    for member in members(state, &generation)? {
        listed.push(InstalledPackage {
            requested: generation.requested.contains(&member.name),
            output: generation.packages[&member.name].output,
            name: member.name,
            version: member.version,
            gpu_targets: member.gpu_targets,
            options: member.options,
            overrides: member.overrides,
        });
    }
    Ok(listed)
}

pub fn generations(state: &State, prefix: Option<&Path>) -> Result<Vec<ListedGeneration>> {
    let environment = state.environment(prefix)?;
    let current = environment.open()?.number;
    let mut listed = Vec::new();
    for number in environment.numbers()? {
        let generation = environment.generation(number)?;
        listed.push(ListedGeneration {
            generation: number,
            current: number == current,
            packages: members(state, &generation)?,
            requested: generation.requested,
            created: generation.created,
            command: generation.command,
        });
    }
    Ok(listed)
}

fn members(state: &State, generation: &Generation) -> Result<Vec<ListedMember>> {
    let origins = Origins::of(generation)?;
    let mut listed = Vec::new();
    for (name, member) in &generation.packages {
        let mut options = BTreeMap::new();
        let mut overrides = Vec::new();
        if let Some((lock, locked)) = origins.get(name) {
            let recipe = state.catalog().and_then(|it| it.get(name)).ok();
            let default = |option: &str| recipe.as_ref()?.default_of(option, &locked.version);
            options = locked.options.clone();
            options.retain(|option, value| default(option) != Some(value));
            overrides = lock
                .overrides
                .get(name)
                .map(Override::describe)
                .unwrap_or_default();
        }
        listed.push(ListedMember {
            name: name.clone(),
            version: member.version.clone(),
            gpu_targets: member.gpu_targets.clone(),
            options,
            overrides,
        });
    }
    Ok(listed)
}

/// Every environment of the root that has a generation.
pub fn environments(state: &State) -> Result<Vec<ListedEnvironment>> {
    let store = state.store()?;
    let mut used = Vec::new();
    let mut users = BTreeMap::<OutputId, usize>::new();
    for environment in Environment::all(store.root)? {
        let numbers = environment.numbers()?;
        let mut outputs = BTreeSet::new();
        for number in &numbers {
            outputs.extend(environment.generation(*number)?.output_ids());
        }
        for id in &outputs {
            *users.entry(*id).or_default() += 1;
        }
        if !numbers.is_empty() {
            used.push((environment.prefix, numbers.len(), outputs));
        }
    }
    let sizes: BTreeMap<_, _> = users
        .keys()
        .map(|id| (*id, files::size(&store.tree(*id))))
        .collect();
    let mut listed = Vec::new();
    for (prefix, generations, outputs) in used {
        listed.push(ListedEnvironment {
            prefix,
            generations,
            bytes: outputs.iter().map(|id| sizes[id]).sum(),
            own_bytes: outputs
                .iter()
                .filter(|id| users[*id] == 1)
                .map(|id| sizes[id])
                .sum(),
        });
    }
    Ok(listed)
}
