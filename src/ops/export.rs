//! Writes recipes for another packaging system.

use super::inputs::Inputs;
use crate::{
    config::{Config, lock::LockPolicy, profile::Profile},
    diagnostic::{Kind, event},
    digest::Digest,
    export::{self, Only},
    gpu::GpuChoice,
    plan::{Planner, Request},
    recipe::{Origin, packaging::Ecosystem},
    toolchain::ToolchainKind,
};
use anyhow::{Result, ensure};
use serde::Serialize;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

pub struct Options {
    pub request: Request,
    pub ecosystem: Ecosystem,
    pub out: PathBuf,
    /// Whether the ecosystem supplies all but the requested packages.
    pub only: bool,
    pub with_sources: bool,
    /// The digest of each git commit's archive.
    pub checksums: BTreeMap<String, Digest>,
}

#[derive(Serialize)]
pub struct Report {
    pub files: Vec<PathBuf>,
}

pub fn run(inputs: &Inputs, options: Options) -> Result<Report> {
    compare_with_lock(inputs, &options.request)?;
    let mut config = for_other_machines(inputs);
    let only = options
        .only
        .then(|| on_own_rocm(inputs, &mut config, options.ecosystem, &options.request));
    let only = only.transpose()?;
    let names_targets = inputs.config.settings.gpu.is_some()
        || matches!(inputs.config.profile.gpu, GpuChoice::Named(_));
    let state = inputs.state;
    let inputs = Inputs::of_config(state, config)?;
    let host = inputs.host_facts(inputs.detect_gpus()?);
    // Downloading writes to the root, and gc must wait until the archives are copied.
    let mut _root_lock = None;
    if options.with_sources {
        _root_lock = Some(state.root()?.begin_work()?);
    }
    let inputs = export::ExportInputs {
        ecosystem: options.ecosystem,
        planner: inputs.planner(&host)?,
        only,
        checksums: options.checksums,
        root: state.root().ok(),
        fetcher: options.with_sources.then(|| state.fetcher()).transpose()?,
        names_targets,
    };
    let files = export::generate(&inputs, options.request)?.save(&options.out)?;
    Ok(Report { files })
}

/// Exports need whole recipes, so the lock's copies cannot stand in for changed ones.
fn compare_with_lock(inputs: &Inputs, request: &Request) -> Result<()> {
    let Some(lock) = &inputs.config.lock else {
        return Ok(());
    };
    let host = inputs.host_facts(inputs.detect_gpus()?);
    let planner = Planner {
        lock: None,
        ..inputs.planner(&host)?
    };
    match planner.resolve(request) {
        Ok(resolution) if resolution.drift.is_empty() => {}
        Err(error) if lock.policy == LockPolicy::Enforce => return Err(error),
        _ if lock.is_binding() => event::warn(format!(
            "what is exported differs from {}; --locked says how",
            lock.label
        )),
        _ => {}
    }
    Ok(())
}

/// The files are for other machines, so this machine's GPUs and toolchain count only if a flag asks.
/// Sources are upstream's by default, since that is what packagers build.
fn for_other_machines(inputs: &Inputs) -> Config {
    let mut config = inputs.config.clone();
    if config.settings.gpu.is_none() && matches!(config.profile.gpu, GpuChoice::Auto) {
        config = config.for_targets(&config.profile.fallback_gpu);
    }
    config.profile.toolchain = ToolchainKind::Host;
    config.settings.sources.get_or_insert(Origin::Upstream);
    config.lock = None;
    config
}

/// Takes the versions of the ecosystem's ROCm, unless a profile or a lock chooses a release.
fn on_own_rocm(
    inputs: &Inputs,
    config: &mut Config,
    ecosystem: Ecosystem,
    request: &Request,
) -> Result<Only> {
    let data = ecosystem.data();
    let (title, rocm) = (&data.title, &data.rocm);
    ensure!(
        config.settings.rocm.is_none(),
        diagnostic!("--only builds on {title}'s ROCm, and --rocm on an installed one")
            .kind(Kind::Usage)
            .hint("give one of them")
    );
    let catalog = inputs.state.catalog()?;
    let profile = &mut config.profile;
    let stated = profile
        .versions
        .get(&rocm.package)
        .filter(|it| !it.is_implicit);
    let stated = profile
        .release
        .clone()
        .or(stated.map(|it| it.value.upstream.clone()));
    let mut known = rocm.also.iter().chain([&rocm.version]);
    match &stated {
        Some(release) if known.any(|other| other.series() == release.series()) => {}
        Some(release) => event::warn(format!(
            "these files need {title}'s packages of ROCm {release}, and it is known to have {}",
            rocm.version
        )),
        None => {
            event::note(format!("building on {title}'s ROCm {}", rocm.version));
            lay_beneath(
                profile,
                inputs.profiles.layering(Some(&rocm.profile))?.profile,
            );
        }
    }

    let release = stated.unwrap_or(rocm.version.clone());
    let mut supplied = BTreeSet::new();
    for (name, chosen) in profile.versions.iter_mut().filter(|(_, it)| it.is_built_in) {
        // A broken recipe is reported if the plan needs it.
        let Some(recipe) = catalog
            .get(name)
            .ok()
            .filter(|it| !it.release_source.is_empty())
        else {
            continue;
        };
        if chosen.is_implicit
            && let Some(version) = recipe.for_rocm(&release)
        {
            chosen.value.upstream = version.clone();
            chosen.value.debian = version.clone();
        }
        if request.packages.iter().all(|spec| spec.name != *name) {
            supplied.insert(name.clone());
        }
    }
    // The ecosystem has these at its release too, though their recipes lack that release.
    let is_unchosen = |name: &&String| {
        !profile.versions.contains_key(*name)
            && request.packages.iter().all(|spec| spec.name != **name)
    };
    for name in data.packages.keys().filter(is_unchosen) {
        let recipe = catalog.get(name).ok();
        if recipe.is_some_and(|it| !it.release_source.is_empty()) {
            supplied.insert(name.clone());
        }
    }
    Ok(Only { release, supplied })
}

/// Puts a release's choices in place of the default profile's, and keeps the user's own.
fn lay_beneath(profile: &mut Profile, mut release: Profile) {
    profile.versions.retain(|_, chosen| !chosen.is_implicit);
    release.versions.append(&mut profile.versions);
    profile.versions = release.versions;
    profile.replace.retain(|_, chosen| !chosen.is_built_in);
    release.replace.append(&mut profile.replace);
    profile.replace = release.replace;
    for (package, mut options) in std::mem::replace(&mut profile.options, release.options) {
        options.retain(|_, chosen| !chosen.is_built_in);
        profile.options.entry(package).or_default().extend(options);
    }
    profile.easybuild_gcccore = profile
        .easybuild_gcccore
        .take()
        .or(release.easybuild_gcccore);
}
