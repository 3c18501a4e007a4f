//! Decides which GPU targets a plan builds for.

use super::{inputs::Planner, package::Package, request::Request, suitability::Purpose};
use crate::{
    diagnostic::{Diagnostic, event::Event},
    gpu::{GpuChoice, Targets},
    host::gpu::{self, Gpu},
    recipe::Recipe,
    text::listed,
};
use anyhow::{Result, bail, ensure};
use std::collections::BTreeSet;

pub(super) struct Assignment {
    pub targets: Targets,
    pub notices: Vec<Event>,
}

/// Gives each device package its targets.
pub(super) fn assign(
    planner: &Planner,
    request: &Request,
    packages: &mut [Package],
) -> Result<Assignment> {
    let gpus = &planner.host.detection.gpus;
    let choice = &planner.config.profile.gpu;
    let is_detected = matches!(choice, GpuChoice::Auto) && !gpus.is_empty();
    let is_needed = packages.iter().any(|package| package.gpu_targets.is_some());
    let mut notices = Vec::new();
    if is_needed {
        notices.extend(check_unidentified(planner)?);
    }
    let mut targets = match choice {
        GpuChoice::Named(targets) => targets.clone(),
        GpuChoice::Auto if is_detected => choose(gpus)?.targets,
        GpuChoice::Auto => fallback(planner, is_needed, &mut notices)?,
    };
    let mut support = Support {
        planner,
        request,
        is_detected,
        warnings: BTreeSet::new(),
    };
    let has_runs_on = |package: &&Package| {
        package
            .recipe
            .as_ref()
            .is_some_and(|it| !it.runs_on.is_empty())
    };
    let runtimes = Vec::from_iter(packages.iter().filter(has_runs_on));
    let mut assigned = Vec::new();
    for package in packages
        .iter()
        .filter(|package| package.gpu_targets.is_some())
    {
        // Code for a GPU is of no use if the runtime does not know that GPU.
        assigned.push(support.of_all([package].iter().chain(&runtimes), &targets)?);
    }
    // Locks and Slurm jobs get these targets as named ones, so those that were left out must go.
    match is_needed {
        true => targets = Targets::new(assigned.iter().flat_map(Targets::iter).cloned())?,
        false => drop(support.of_all(runtimes.iter(), &targets)?),
    }
    let slots = packages
        .iter_mut()
        .filter_map(|package| package.gpu_targets.as_mut());
    for (slot, own) in slots.zip(assigned) {
        *slot = own;
    }
    notices.extend(
        support
            .warnings
            .into_iter()
            .map(|text| Event::Warning(text.into())),
    );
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

/// Checks targets against the GPUs that recipes list.
struct Support<'a> {
    planner: &'a Planner<'a>,
    request: &'a Request,
    is_detected: bool,
    warnings: BTreeSet<String>,
}

impl Support<'_> {
    /// The targets that are left once each of the packages has been asked.
    fn of_all<'p>(
        &mut self,
        mut packages: impl Iterator<Item = &'p &'p Package>,
        targets: &Targets,
    ) -> Result<Targets> {
        packages.try_fold(targets.clone(), |left, package| self.of(package, left))
    }

    fn of(&mut self, package: &Package, targets: Targets) -> Result<Targets> {
        let recipe = package
            .recipe
            .as_deref()
            .expect("it lists its GPUs in a recipe");
        let (supported, unsupported): (Vec<_>, Vec<_>) = targets
            .iter()
            .cloned()
            .partition(|target| recipe.supports(&package.version, target));
        if unsupported.is_empty() {
            return Ok(targets);
        }
        // A lock stays usable when a later recipe lists fewer GPUs.
        let are_locked = self.planner.lock.is_some_and(|lock| {
            let locked = lock.file.packages.get(&package.name);
            locked.is_some_and(|locked| locked.version == package.version)
                && unsupported
                    .iter()
                    .all(|target| lock.file.gpu_targets.contains(target))
        });
        let unsupported = listed(unsupported);
        if self.planner.config.settings.allow_untested_gpu || are_locked {
            self.warnings.insert(format!(
                "{package} does not list {unsupported}, so it may fail to build or to run there"
            ));
            return Ok(targets);
        }
        let refusal = format!("{package} does not support {unsupported}");
        // A card that merely sits in the machine need not stop a build for the others.
        if !self.is_detected || supported.is_empty() {
            let known = recipe
                .supported_targets(&package.version)
                .unwrap_or_default();
            let error = diagnostic!("{refusal}; it supports {}", listed(known));
            let remedies = self.remedies(package, recipe, &targets);
            bail!(remedies.into_iter().fold(error, Diagnostic::hint));
        }
        self.warnings
            .insert(format!("{refusal}, so that is left out"));
        Ok(Targets::new(supported)?)
    }

    fn remedies(&self, package: &Package, recipe: &Recipe, targets: &Targets) -> Vec<String> {
        let name = &package.name;
        if package.external.is_some() {
            return vec![format!(
                "name a ROCm whose {name} supports {targets} with --rocm, or leave --rocm out"
            )];
        }
        let purpose = Purpose {
            targets: targets.iter().cloned().collect(),
            needs: None,
        };
        if let Some(remedy) = purpose.remedy(self.planner, self.request, recipe) {
            return vec![remedy];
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
            "no version of {name} supports {targets}; name other targets with --gpu, or try with --allow-untested-gpu"
        ));
        remedies
    }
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
