//! Decides which GPU targets a plan builds for.

use super::{inputs::Planner, package::Package, suitability::Purpose};
use crate::{
    diagnostic::Diagnostic,
    event::Event,
    gpu::{GpuChoice, Target, Targets},
    host::gpu::{self, Gpu},
    recipe::Recipe,
    text::listed,
};
use anyhow::{Result, bail, ensure};

#[derive(Default)]
pub(super) struct Assignment {
    pub targets: Targets,
    pub notices: Vec<Event>,
}

/// The targets that were named or found, for versions to be chosen by.
pub(super) fn wanted(planner: &Planner) -> Vec<Target> {
    let profile = &planner.config.profile;
    let (_, found) = gpu::set_aside_integrated(&planner.host.detection.gpus);
    match &profile.gpu {
        GpuChoice::Named(targets) => targets.iter().cloned().collect(),
        GpuChoice::Auto if found.is_empty() => profile.fallback_gpu.iter().cloned().collect(),
        GpuChoice::Auto => found.iter().map(|gpu| gpu.target.clone()).collect(),
    }
}

/// Gives each device package its targets.
pub(super) fn assign(planner: &Planner, packages: &mut [Package]) -> Result<Assignment> {
    let gpus = &planner.host.detection.gpus;
    let choice = &planner.config.profile.gpu;
    let is_detected = matches!(choice, GpuChoice::Auto) && !gpus.is_empty();
    let is_needed = packages.iter().any(|package| package.gpu_targets.is_some());
    let mut notices = Vec::new();
    if is_needed {
        notices.extend(check_unidentified(planner)?);
    }
    let targets = match choice {
        GpuChoice::Named(targets) => targets.clone(),
        GpuChoice::Auto if is_detected => choose(gpus)?.targets,
        GpuChoice::Auto => fallback(planner, is_needed, &mut notices)?,
    };
    for package in packages {
        if package.gpu_targets.is_some() {
            let own = own_targets(planner, package, &targets, is_detected, &mut notices)?;
            package.gpu_targets = Some(own);
        }
    }
    Ok(Assignment { targets, notices })
}

/// A GPU of unknown kind stops the plan, unless a known discrete one is there to build for.
fn check_unidentified(planner: &Planner) -> Result<Option<Event>> {
    let detection = &planner.host.detection;
    if detection.unidentified.is_empty() {
        return Ok(None);
    }
    let doubt = Diagnostic::new(detection.unidentified.join("; "))
        .hint("name the target with --gpu, such as `--gpu gfx942` or `--gpu rx7900xtx`");
    ensure!(detection.gpus.iter().any(|gpu| !gpu.integrated), doubt);
    Ok(Some(Event::Warning(doubt)))
}

fn own_targets(
    planner: &Planner,
    package: &Package,
    targets: &Targets,
    is_detected: bool,
    notices: &mut Vec<Event>,
) -> Result<Targets> {
    let recipe = package
        .recipe
        .as_deref()
        .expect("a device package has a recipe");
    let (supported, unsupported): (Vec<_>, Vec<_>) = targets
        .iter()
        .cloned()
        .partition(|target| recipe.supports(&package.version, target));
    if unsupported.is_empty() {
        return Ok(targets.clone());
    }
    if planner.config.settings.allow_untested_gpu {
        notices.push(Event::Warning(diagnostic!(
            "{package} does not list {}, so it may fail to build or to run there",
            listed(&unsupported)
        )));
        return Ok(targets.clone());
    }
    let refusal = format!("{package} does not support {}", listed(&unsupported));
    // A card that merely sits in the machine need not stop a build for the others.
    if !is_detected || supported.is_empty() {
        let known = recipe.supported_targets(&package.version);
        let error = diagnostic!(
            "{refusal}; it supports {}",
            listed(known.unwrap_or_default())
        );
        let hints = remedies(planner, package, recipe, targets);
        bail!(Diagnostic { hints, ..error });
    }
    notices.push(Event::Warning(diagnostic!(
        "{refusal}, so that is left out"
    )));
    Ok(Targets::new(supported)?)
}

/// The targets when none is named and the machine has no GPU.
fn fallback(planner: &Planner, is_needed: bool, notices: &mut Vec<Event>) -> Result<Targets> {
    if !planner.host.detection.unidentified.is_empty() {
        return Ok(Targets::default());
    }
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

fn remedies(
    planner: &Planner,
    package: &Package,
    recipe: &Recipe,
    targets: &Targets,
) -> Vec<String> {
    let purpose = Purpose {
        targets: targets.iter().cloned().collect(),
        needs: None,
    };
    if let Some(ways) = purpose.other_choices(planner, recipe) {
        return vec![format!("use {ways}")];
    }
    let mut remedies = Vec::new();
    for target in targets.iter() {
        if !recipe.supports(&package.version, target)
            && let Some((other, version)) = target.stand_in()
            && recipe.supports(&package.version, &other)
        {
            remedies.push(format!(
                "{target} runs the code of {other}: build with `--gpu {other}`, and run with HSA_OVERRIDE_GFX_VERSION={version}"
            ));
        }
    }
    remedies.push(format!(
        "no version of {} supports {targets}; name other targets with --gpu, or try with --allow-untested-gpu",
        package.name
    ));
    remedies
}
