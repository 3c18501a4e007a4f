//! Bills of materials: what a plan or an environment is made of.

mod purl;
mod spdx;

pub use spdx::{SpdxDocument, document};

use crate::{
    config::{lock::recipe::LockedRecipe, overrides::Override},
    environment::{generation::Generation, origins::Origins},
    plan::{DependencyKind, Plan, package::Source},
    recipe::{Catalog, Recipe},
    store::Store,
    text::listed,
};
use anyhow::Result;

const EXTERNAL: &str = "supplied by the host";

#[derive(Default)]
pub struct Component {
    pub name: String,
    pub version: String,
    pub is_requested: bool,
    pub summary: Option<String>,
    pub homepage: Option<String>,
    pub license: Option<String>,
    pub sources: Vec<Source>,
    pub dependencies: Vec<(String, DependencyKind)>,
    /// Facts about the component that SPDX has no field for.
    pub remarks: Vec<String>,
}

impl Component {
    fn described_by(recipe: Option<&Recipe>) -> Self {
        let about = recipe.map(|recipe| &recipe.package);
        Self {
            summary: about.and_then(|it| it.summary.clone()),
            homepage: about.and_then(|it| it.homepage.clone()),
            license: about.and_then(|it| it.license.clone()),
            ..Self::default()
        }
    }
}

pub fn of_plan(plan: &Plan, store: Store) -> Result<Vec<Component>> {
    let mut components = Vec::new();
    for id in plan.ids() {
        let (key, package) = (plan.nodes[id].key, plan.package(id));
        let mut remarks = vec![format!("key {key}")];
        remarks.extend(
            store
                .record(key)?
                .map(|record| format!("output {}", record.output)),
        );
        remarks.extend(
            package
                .gpu_targets
                .iter()
                .map(|targets| format!("GPU targets {targets}")),
        );
        remarks.extend(package.external.iter().map(|_| EXTERNAL.to_owned()));
        remarks.extend(package.overrides.describe());
        components.push(Component {
            name: package.name.clone(),
            version: package.version.to_string(),
            is_requested: plan.requested.contains(&id),
            sources: package.sources.clone(),
            dependencies: package.depends.clone(),
            remarks,
            ..Component::described_by(package.recipe.as_deref())
        });
    }
    Ok(components)
}

/// `catalog` gives the licences that an older lock lacks.
pub fn of_generation(generation: &Generation, catalog: &Catalog) -> Result<Vec<Component>> {
    let origins = Origins::of(generation)?;
    let mut components = Vec::new();
    for (name, member) in &generation.packages {
        let mut component = Component::described_by(catalog.get(name).ok().as_deref());
        component.name = name.clone();
        component.version = member.version.clone();
        component.is_requested = generation.requested.contains(name);
        for (names, kind) in [
            (&member.run, DependencyKind::Run),
            (&member.dev, DependencyKind::Dev),
        ] {
            component
                .dependencies
                .extend(names.iter().map(|name| (name.clone(), kind)));
        }
        component.remarks.push(
            member
                .output
                .map_or(EXTERNAL.into(), |id| format!("output {id}")),
        );
        if !member.gpu_targets.is_empty() {
            component
                .remarks
                .push(format!("GPU targets {}", listed(&member.gpu_targets)));
        }
        if let Some((lock, locked)) = origins.get(name) {
            component.sources = locked.sources.clone();
            component.remarks.extend(
                lock.overrides
                    .get(name)
                    .into_iter()
                    .flat_map(Override::describe),
            );
            if let Some(LockedRecipe { package: about, .. }) = lock.recipes.get(name) {
                component.summary = about.summary.clone();
                component.homepage = about.homepage.clone();
                component.license = about.license.clone();
            }
        }
        components.push(component);
    }
    Ok(components)
}
