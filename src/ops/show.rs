//! Describes a package as it would be built.

use super::{inputs::Inputs, state::State};
use crate::{
    diagnostic::Diagnose,
    gpu::Target,
    host::gpu::Detection,
    plan::{
        DependencyKind, Package, Request,
        package::{Checks, Exports, Source, Steps, Substitution},
    },
    recipe::{Value, Version, schema::Status},
    text::listed,
};
use anyhow::Result;
use serde::{Serialize, Serializer};
use std::{collections::BTreeMap, path::Path};

pub struct Report {
    pub package: Package,
}

pub fn run(inputs: &Inputs, request: &Request) -> Result<Report> {
    let plan = inputs.describe(request, Detection::default())?;
    let package = plan.nodes.take(plan.requested[0]).package;
    Ok(Report { package })
}

/// One of the files that a recipe is made of.
#[derive(Serialize)]
pub struct Text {
    pub file: String,
    pub text: String,
    /// Those that the recipe's own file includes or inherits from.
    pub other_files: Vec<String>,
}

/// The file whose path ends in `wanted`, or else the recipe's own.
pub fn text(state: &State, name: &str, wanted: Option<&str>) -> Result<Text> {
    let recipe = state.catalog()?.get(name)?;
    let mut labels = Vec::from_iter(recipe.documents.iter().map(|it| it.label.clone()));
    let position = match wanted {
        Some(end) => labels
            .iter()
            .position(|label| Path::new(label).ends_with(end))
            .or_diagnose(|| {
                diagnostic!("the recipe of {name} has no file {end}")
                    .hint(format!("its files are {}", listed(&labels)))
            })?,
        None => 0,
    };
    Ok(Text {
        file: labels.remove(position),
        text: recipe.documents[position].text.to_string(),
        other_files: labels,
    })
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
