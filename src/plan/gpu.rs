//! Decides which GPU targets a plan builds for.

use super::{inputs::Planner, package::Package};
use crate::{
    event::Event,
    gpu::{GpuChoice, Target, Targets},
    host::gpu::{self, Gpu},
    recipe::{Recipe, Version},
    text::listed,
};
use anyhow::{Result, bail, ensure};

#[derive(Default)]
pub(super) struct Assignment {
    pub targets: Targets,
    pub notices: Vec<Event>,
}

/// Gives each device package its targets.
pub(super) fn assign(planner: &Planner, packages: &mut [Package]) -> Result<Assignment> {
    let gpus = &planner.host.gpus;
    let choice = &planner.config.profile.gpu;
    let is_detected = matches!(choice, GpuChoice::Auto) && !gpus.is_empty();
    let is_needed = packages.iter().any(|package| package.gpu_targets.is_some());
    let mut notices = Vec::new();
    let targets = match choice {
        GpuChoice::Named(targets) => targets.clone(),
        GpuChoice::Auto if is_detected => choose(gpus)?.targets,
        GpuChoice::Auto => fallback(planner, is_needed, &mut notices)?,
    };
    for package in packages
        .iter_mut()
        .filter(|package| package.gpu_targets.is_some())
    {
        let recipe = package
            .recipe
            .as_deref()
            .expect("a device package has a recipe");
        let (supported, unsupported): (Vec<_>, Vec<_>) = targets
            .iter()
            .cloned()
            .partition(|target| supports(recipe, &package.version, target));
        if !unsupported.is_empty() {
            let refusal = format!("{package} does not support {}", listed(&unsupported));
            // A card that merely sits in the machine need not stop a build for the others.
            if !is_detected || supported.is_empty() {
                let known = listed(
                    recipe
                        .supported_targets(&package.version)
                        .unwrap_or_default(),
                );
                bail!(
                    diagnostic!("{refusal}; it supports {known}")
                        .hint(remedy(planner, recipe, &targets))
                );
            }
            notices.push(Event::Warning(diagnostic!(
                "{refusal}, so that is left out"
            )));
        }
        package.gpu_targets = Some(Targets::new(supported)?);
    }
    Ok(Assignment { targets, notices })
}

/// The targets when none is named and the machine has no GPU.
fn fallback(planner: &Planner, is_needed: bool, notices: &mut Vec<Event>) -> Result<Targets> {
    if planner.host.is_slurm_login_node {
        ensure!(
            !is_needed,
            diagnostic!("this looks like a Slurm login node: it has sbatch and no AMD GPU")
                .hint("name the compute nodes' GPUs with --gpu, such as `--gpu mi250x`")
        );
        return Ok(Targets::default());
    }
    let fallback = &planner.config.profile.fallback_gpu;
    if is_needed {
        ensure!(
            !fallback.is_empty(),
            diagnostic!("no AMD GPU was found, and the profile has no fallback")
                .hint("name one with --gpu")
        );
        notices.push(Event::Note(diagnostic!(
            "no AMD GPU was found and none was named, so the target is the fallback, {fallback}; choose another with --gpu"
        )));
    }
    Ok(fallback.clone())
}

/// The targets for a machine's GPUs.
pub struct Detected {
    pub targets: Targets,
    pub explanation: String,
}

pub fn choose(gpus: &[Gpu]) -> Result<Detected> {
    let (left_out, chosen) = gpu::set_aside_integrated(gpus);
    let targets = Targets::new(chosen.iter().map(|gpu| gpu.target.clone()))?;
    let mut explanation = format!("this machine's GPUs need {targets}");
    if let Some(variable) = chosen.iter().find_map(|gpu| gpu.overridden_by.as_ref()) {
        explanation += &format!(", as {variable} says");
    }
    if let Some(gpu) = left_out.iter().find(|gpu| gpu.overridden_by.is_none()) {
        explanation += &format!("; the integrated {} is left out", gpu.target);
    }
    Ok(Detected {
        targets,
        explanation,
    })
}

fn supports(recipe: &Recipe, version: &Version, target: &Target) -> bool {
    match recipe.supported_targets(version) {
        Some(known) => known
            .iter()
            .any(|known| known.processor() == target.processor()),
        None => true,
    }
}

/// Names the profiles, or else the versions, that support all of `targets`.
fn remedy(planner: &Planner, recipe: &Recipe, targets: &Targets) -> String {
    let name = recipe.name();
    let suits = |version: &Version| {
        recipe.versions.contains_key(version)
            && targets
                .iter()
                .all(|target| supports(recipe, version, target))
    };
    let mut ways = Vec::new();
    for profile in planner.profiles.names() {
        if let Ok(file) = planner.profiles.file(profile)
            && file
                .versions
                .get(name)
                .is_some_and(|choice| suits(&choice.upstream))
        {
            ways.push(format!("`--profile {profile}`"));
        }
    }
    if ways.is_empty() {
        let versions = recipe.versions.keys().filter(|version| suits(version));
        ways.extend(versions.map(|version| format!("`{name}@{version}`")));
    }
    if ways.is_empty() {
        return format!("no version of {name} supports {targets}; name other targets with --gpu");
    }
    format!("use {}", ways.join(" or "))
}
