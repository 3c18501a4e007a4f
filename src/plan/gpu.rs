//! Decides which GPU targets a plan builds for.

use super::{Context, package::Package};
use crate::{
    event,
    gpu::{GpuChoice, Target, Targets},
    host::gpu::{self, Gpu},
    recipe::{Recipe, Version},
    text::listed,
};
use anyhow::{Error, Result, bail, ensure};

/// Gives each device package its targets, and returns the plan's.
pub fn assign(context: &Context, packages: &mut [Package]) -> Result<Targets> {
    let needed = packages.iter().any(|package| package.gpu_targets.is_some());
    let (targets, detected) = match &context.profile.gpu {
        GpuChoice::Named(targets) => (targets.clone(), false),
        GpuChoice::Auto => automatic(context, needed)?,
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
            // A card that merely sits in the machine need not stop a build for the others.
            ensure!(
                detected && !supported.is_empty(),
                "{package} does not support {}; it supports {}\nhint: {}",
                listed(&unsupported),
                listed(
                    recipe
                        .supported_targets(&package.version)
                        .unwrap_or_default()
                ),
                remedy(context, recipe, &targets)
            );
            event::warn(format!(
                "{package} does not support {}, so that is left out",
                listed(&unsupported)
            ));
        }
        package.gpu_targets = Some(Targets::new(supported).map_err(Error::msg)?);
    }
    Ok(targets)
}

/// The machine's targets or else the fallback, and whether they are the machine's.
fn automatic(context: &Context, needed: bool) -> Result<(Targets, bool)> {
    let gpus = gpu::detect(context.machine)?;
    if !gpus.is_empty() {
        let (targets, explanation) = choose(&gpus)?;
        event::note(explanation);
        return Ok((targets, true));
    }
    let fallback = &context.profile.fallback_gpu;
    if context.machine.is_slurm_login_node() {
        ensure!(
            !needed,
            "this looks like a Slurm login node: it has sbatch and no AMD GPU\n\
             hint: name the compute nodes' GPUs with --gpu, such as `--gpu mi250x`"
        );
        return Ok((Targets::default(), false));
    }
    if needed && fallback.is_empty() {
        bail!("no AMD GPU was found, and the profile has no fallback\nhint: name one with --gpu");
    }
    if needed {
        event::note(format!(
            "no AMD GPU was found and none was named, so the target is the fallback, {fallback}; choose another with --gpu"
        ));
    }
    Ok((fallback.clone(), false))
}

/// The targets for a machine's GPUs, and a sentence that explains them.
pub fn choose(gpus: &[Gpu]) -> Result<(Targets, String)> {
    let (left_out, chosen) = crate::host::gpu::set_aside_integrated(gpus);
    let targets = Targets::new(chosen.iter().map(|gpu| gpu.target.clone())).map_err(Error::msg)?;
    let mut explanation = format!("this machine's GPUs need {targets}");
    if let Some(variable) = chosen.iter().find_map(|gpu| gpu.overridden_by.as_ref()) {
        explanation += &format!(", as {variable} says");
    }
    if let Some(gpu) = left_out.iter().find(|gpu| gpu.overridden_by.is_none()) {
        explanation += &format!("; the integrated {} is left out", gpu.target);
    }
    Ok((targets, explanation))
}

fn supports(recipe: &Recipe, version: &Version, target: &Target) -> bool {
    let supported = recipe.supported_targets(version);
    supported.is_none_or(|all| {
        all.iter()
            .any(|known| known.processor() == target.processor())
    })
}

fn remedy(context: &Context, recipe: &Recipe, targets: &Targets) -> String {
    let name = recipe.name();
    let suits = |version: &Version| {
        recipe.versions.contains_key(version)
            && targets.iter().all(|t| supports(recipe, version, t))
    };
    let profiles = context.profiles.names().filter(|profile| {
        let versions = context
            .profiles
            .file(profile)
            .map(|file| file.versions)
            .unwrap_or_default();
        versions
            .get(name)
            .is_some_and(|choice| suits(&choice.upstream))
    });
    let mut ways: Vec<_> = profiles
        .map(|profile| format!("`--profile {profile}`"))
        .collect();
    if ways.is_empty() {
        ways.extend(
            recipe
                .versions
                .keys()
                .filter(|v| suits(v))
                .map(|v| format!("`{name}@{v}`")),
        );
    }
    if ways.is_empty() {
        return format!("no version of {name} supports {targets}; name other targets with --gpu");
    }
    format!("use {}", ways.join(" or "))
}
