//! Plans an export: the request, with what an ecosystem needs beside the requested packages.

use super::{
    at_hand, changes,
    export_plan::{ExportPlan, parts},
    inputs::ExportInputs,
    packaging,
    source_files::SourceFiles,
    supply,
};
use crate::{
    config::overrides::Override,
    diagnostic::{Diagnostic, event},
    plan::{
        DependencyKind, NodeMap, Package, Plan, Request, Resolution,
        request::{OptionSetting, Spec},
    },
    recipe::{Version, packaging::Ecosystem},
};
use anyhow::{Result, ensure};
use std::collections::{BTreeMap, BTreeSet};

pub struct Plans {
    pub export: ExportPlan,
    /// For rpm's `%bcond`: the same export, with each written package's tests switched over.
    pub variant: Option<ExportPlan>,
}

pub fn plan(inputs: &ExportInputs, mut request: Request) -> Result<Plans> {
    packaging::mark(&mut request, inputs.ecosystem, inputs.only.as_ref());
    let Resolution { plan, notices, .. } = inputs.planner.resolve(&request)?;
    notices.into_iter().for_each(event::send);
    let mut export = for_ecosystem(inputs, &request, plan)?;
    if let Some(only) = &inputs.only {
        check_fit(&export, &only.release)?;
    }
    supply::decide(&mut export)?;
    if export.only {
        supply::ensure_rest_is_supplied(&export)?;
    }
    export.changes = changes::digests(&export);
    export.source_files = SourceFiles::new(inputs, &export.with_packaging())?;

    let mut variant = None;
    if inputs.ecosystem == Ecosystem::Rpm {
        match with_tests_switched(inputs, request, &export) {
            Ok(planned) => variant = planned,
            Err(error) => event::note(format!(
                "the specs get no %bcond for tests: {}",
                Diagnostic::of(&error).message
            )),
        }
    }
    if let Some(fetcher) = &inputs.fetcher {
        at_hand::prepare(fetcher.root, &mut export, variant.as_mut())?;
    }
    Ok(Plans { export, variant })
}

/// The plan with its packaging, before it is decided what the ecosystem supplies.
fn for_ecosystem(inputs: &ExportInputs, request: &Request, mut plan: Plan) -> Result<ExportPlan> {
    let only = inputs.only.is_some();
    let mut parent = None;
    match inputs.ecosystem {
        Ecosystem::Easybuild => plan = with_parts(inputs, request.clone(), plan)?,
        Ecosystem::Guix if !only && request.packages.len() == 1 => {
            if let Some((parent_name, wider)) = with_parent(inputs, request.clone(), &plan) {
                parent = wider.find(&parent_name);
                plan = wider;
            }
        }
        _ => {}
    }
    let packages = Vec::from_iter(plan.packages());
    let packaging = packaging::resolve(&inputs.planner, request, &packages, inputs.ecosystem)?;
    let names = packages.iter().map(|package| package.name.clone());
    let mut export = ExportPlan {
        packaging: packaging.into_iter().collect(),
        ids: names.zip(plan.ids()).collect(),
        plan,
        ecosystem: inputs.ecosystem,
        roots: Vec::new(),
        parent,
        only,
        own_release: inputs.only.as_ref().map(|only| only.release.clone()),
        is_whole_stack: !only && inputs.planner.host.rocm.is_none(),
        leaves_targets: only && !inputs.names_targets,
        owners: BTreeMap::new(),
        duplicates: BTreeSet::new(),
        installed_setters: NodeMap::default(),
        needs_rocm: NodeMap::default(),
        changes: NodeMap::default(),
        source_files: SourceFiles::default(),
        matching: BTreeSet::new(),
        top_files: BTreeMap::new(),
    };
    for Spec { name, .. } in &request.packages {
        let root = export.find(name)?;
        ensure!(
            export.package(root).external.is_none(),
            diagnostic!("{name} is an external, so there is no build to export")
                .hint("remove it from the profile's [externals]")
        );
        export.roots.push(root);
    }
    for id in export.plan.ids() {
        let needs_rocm = export.is_part_of_rocm(id)
            || export.package(id).gpu_targets.is_some()
            || (export.plan.direct(id, DependencyKind::Build)).any(|it| export.needs_rocm[it]);
        export.needs_rocm.push(needs_rocm);
    }
    Ok(export)
}

/// `None` if no written package has tests.
fn with_tests_switched(
    inputs: &ExportInputs,
    mut request: Request,
    export: &ExportPlan,
) -> Result<Option<ExportPlan>> {
    let mut switches = Vec::new();
    for package in export.written_packages() {
        if let Some((option, is_on)) = packaging::tests_option(package) {
            let is_other = |it: &OptionSetting| it.package != package.name || it.option != option;
            request.options.retain(is_other);
            switches.push(OptionSetting {
                package: package.name.clone(),
                option: option.into(),
                value: (!is_on).to_string(),
            });
        }
    }
    if switches.is_empty() {
        return Ok(None);
    }
    request.options.append(&mut switches);
    let plan = inputs.planner.resolve(&request)?.plan;
    let mut variant = for_ecosystem(inputs, &request, plan)?;
    // The switches are no change of the user's, so they take no package away from the ecosystem.
    for id in export.plan.ids() {
        if let Some(twin) = variant.lookup(&export.package(id).name) {
            variant.packaging[twin].change = export.packaging[id].change.clone();
        }
    }
    supply::decide(&mut variant)?;
    variant.source_files = export.source_files.clone();
    Ok(Some(variant))
}

/// Checks that the named packages can be installed among the ecosystem's packages of a ROCm release.
fn check_fit(export: &ExportPlan, release: &Version) -> Result<()> {
    let title = &export.data().title;
    for &id in &export.roots {
        let package = export.package(id);
        if !export.is_part_of_rocm(id) {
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
