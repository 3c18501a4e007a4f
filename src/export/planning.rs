//! Plans an export: the request, with what an ecosystem needs beside the requested packages.

use super::{
    export_plan::{ExportPlan, find, parts},
    inputs::ExportInputs,
    packaging,
    source_files::SourceFiles,
    supply,
};
use crate::{
    config::overrides::Override,
    diagnostic::event,
    plan::{Package, Plan, Request, Resolution, request::Spec},
    recipe::{Version, packaging::Ecosystem},
};
use anyhow::{Result, ensure};
use std::collections::{BTreeMap, BTreeSet};

pub fn plan(inputs: &ExportInputs, mut request: Request) -> Result<ExportPlan> {
    packaging::mark(&mut request, inputs.ecosystem, inputs.only.as_ref());
    let only = inputs.only.is_some();
    let names: Vec<_> = request.packages.iter().map(|it| it.name.clone()).collect();
    let Resolution {
        mut plan, notices, ..
    } = inputs.planner.resolve(&request)?;
    notices.into_iter().for_each(event::send);
    let mut parent = None;
    match inputs.ecosystem {
        Ecosystem::Easybuild => plan = with_parts(inputs, request.clone(), plan)?,
        Ecosystem::Guix if !only && names.len() == 1 => {
            if let Some((parent_name, wider)) = with_parent(inputs, request.clone(), &plan) {
                parent = Some(find(&wider, &parent_name)?);
                plan = wider;
            }
        }
        _ => {}
    }
    let mut roots = Vec::new();
    for name in names {
        let root = find(&plan, &name)?;
        ensure!(
            plan.package(root).external.is_none(),
            diagnostic!("{name} is an external, so there is no build to export")
                .hint("remove it from the profile's [externals]")
        );
        roots.push(root);
    }
    let packages = Vec::from_iter(plan.packages());
    let packaging = packaging::resolve(&inputs.planner, &request, &packages, inputs.ecosystem)?;
    let mut export = ExportPlan {
        packaging: packaging.into_iter().collect(),
        plan,
        ecosystem: inputs.ecosystem,
        roots,
        parent,
        only,
        is_whole_stack: !only && inputs.planner.host.rocm.is_none(),
        leaves_targets: only && !inputs.names_targets,
        owners: BTreeMap::new(),
        duplicates: BTreeSet::new(),
        source_files: SourceFiles::default(),
    };
    if let Some(only) = &inputs.only {
        check_fit(&export, &only.release)?;
    }
    supply::decide(&mut export)?;
    export.source_files = SourceFiles::new(inputs, &export.written_packages())?;
    Ok(export)
}

/// Checks that the named packages can be installed among the ecosystem's packages of a ROCm release.
fn check_fit(export: &ExportPlan, release: &Version) -> Result<()> {
    let title = &export.data().title;
    for &id in &export.roots {
        let package = export.package(id);
        if export.recipe(id).release_source.is_empty() {
            continue;
        }
        let has_own_layout =
            export.ecosystem == Ecosystem::Rpm && export.rpm_table(id).prefix.is_some();
        ensure!(
            !(has_own_layout && export.packaging[id].is_name_taken),
            diagnostic!(
                "{package} installs elsewhere than {title}'s {}, so it cannot replace that",
                export.name(id)
            )
            .hint("leave out --only")
        );
        if package.version.series() != release.series() {
            event::warn(format!(
                "{package} will be built on {title}'s ROCm {release}, which is another release"
            ));
        }
    }
    Ok(())
}

/// A Bundle holds all its parts, whichever of them the request needs.
fn with_parts(inputs: &ExportInputs, mut request: Request, mut plan: Plan) -> Result<Plan> {
    while let Some(name) = missing_part(&plan) {
        request.packages.push(Spec {
            name,
            version: None,
        });
        plan = inputs.planner.resolve(&request)?.plan;
    }
    Ok(plan)
}

fn missing_part(plan: &Plan) -> Option<String> {
    let mut all_parts = plan.ids().flat_map(|id| parts(plan.package(id)));
    all_parts.find(|part| plan.find(part).is_none()).cloned()
}

/// The name of the recipe that the requested one inherits from, and a plan that holds both.
/// `None` if the parent cannot be planned with the child's version and sources.
fn with_parent(inputs: &ExportInputs, mut request: Request, plan: &Plan) -> Option<(String, Plan)> {
    let child = plan.package(plan.requested[0]);
    let name = child.recipe.as_ref()?.package.inherits.clone()?;
    // A commit that the user gave for the parent still holds.
    if child.pin.is_some() {
        request.overrides.entry(name.clone()).or_insert(Override {
            pin: child.pin.clone(),
            ..Override::default()
        });
    }
    request.packages.push(Spec {
        name: name.clone(),
        version: Some(child.version.clone()),
    });
    let wider = inputs.planner.resolve(&request).ok()?.plan;
    let parent = wider.package(wider.find(&name)?);
    // A child with other sources is not a variant of its parent.
    if parent.external.is_some() || source_identities(parent) != source_identities(child) {
        return None;
    }
    Some((name, wider))
}

fn source_identities(package: &Package) -> Vec<String> {
    package
        .sources
        .iter()
        .map(|source| source.location.identity())
        .collect()
}
