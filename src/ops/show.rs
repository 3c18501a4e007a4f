//! Describes a package as it would be built.

use super::context::Context;
use crate::{
    gpu::Target,
    plan::{
        DependencyKind, Package, Request,
        package::{Checks, Exports, Source, Steps, Substitution},
    },
    recipe::{Value, Version, schema::Status},
};
use anyhow::Result;
use serde::{Serialize, Serializer};
use std::{collections::BTreeMap, path::Path};

pub struct Report {
    pub package: Package,
}

pub fn run(context: &Context, request: &Request) -> Result<Report> {
    let plan = context.plan_without_gpu_targets(request)?;
    let package = plan.nodes.take(plan.requested[0]).package;
    Ok(Report { package })
}

/// The report as JSON. What comes from the recipe is absent for an external that has none.
#[derive(Serialize)]
struct Description<'a> {
    name: &'a str,
    version: &'a Version,
    versions: Option<Vec<&'a Version>>,
    status: Option<Status>,
    summary: Option<&'a str>,
    license: Option<&'a str>,
    homepage: Option<&'a str>,
    external: Option<&'a Path>,
    sources: &'a [Source],
    dependencies: Vec<Dependency<'a>>,
    options: &'a BTreeMap<String, Value>,
    supported_gpu_targets: Option<Vec<Target>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    overrides: Vec<String>,
    patches: Vec<&'a str>,
    substitutions: &'a [Substitution],
    build: &'a Steps,
    export: &'a Exports,
    check: &'a Checks,
}

#[derive(Serialize)]
struct Dependency<'a> {
    name: &'a str,
    kind: DependencyKind,
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let package = &self.package;
        let recipe = package.recipe.as_deref();
        let dependencies = package
            .depends
            .iter()
            .map(|(name, kind)| Dependency { name, kind: *kind });
        let description = Description {
            name: &package.name,
            version: &package.version,
            versions: recipe.map(|recipe| recipe.versions.keys().collect()),
            status: package.status,
            summary: recipe.and_then(|recipe| recipe.package.summary.as_deref()),
            license: recipe.and_then(|recipe| recipe.package.license.as_deref()),
            homepage: recipe.and_then(|recipe| recipe.package.homepage.as_deref()),
            external: package
                .external
                .as_ref()
                .map(|external| external.prefix.as_path()),
            sources: &package.sources,
            dependencies: dependencies.collect(),
            options: &package.options,
            supported_gpu_targets: recipe
                .and_then(|recipe| recipe.supported_targets(&package.version)),
            overrides: package.overrides.describe(),
            patches: package
                .patches
                .iter()
                .map(|patch| patch.name.as_str())
                .collect(),
            substitutions: &package.substitutions,
            build: &package.steps,
            export: &package.exports,
            check: &package.checks,
        };
        description.serialize(serializer)
    }
}
