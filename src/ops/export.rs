//! Writes recipes for another packaging system.

use super::context::Context;
use crate::{
    config::{Config, Taken, profile::Profile},
    diagnostic::Kind,
    digest::Digest,
    event, export,
    gpu::GpuChoice,
    plan::{Request, packaging::Only},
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

pub fn run(context: &Context, options: Options) -> Result<Report> {
    if let Some(lock) = context
        .config
        .lock
        .as_ref()
        .filter(|lock| lock.is_enforced || lock.taken == Taken::Everything)
    {
        // Exports need the whole recipes, so the lock's own cannot stand in for changed ones.
        let mut config = context.config.clone();
        config.settings.sources = config.stated_origin();
        config.lock = None;
        let plan = Context::from_config(config)?.plan_quietly(&options.request);
        match plan.and_then(|plan| context.ensure_no_drift(&plan)) {
            Err(error) if lock.is_enforced => return Err(error),
            Err(_) => event::warn(format!(
                "what is exported differs from {}; --locked says how",
                lock.label
            )),
            Ok(()) => {}
        }
    }
    let mut request = options.request;
    let mut config = for_other_machines(context);
    if options.only {
        request.only = Some(on_own_rocm(
            context,
            &mut config,
            options.ecosystem,
            &request,
        )?);
    }
    let names_targets = context.settings().gpu.is_some()
        || matches!(context.config.profile.gpu, GpuChoice::Named(_));
    let users_context = context;
    let context = Context::from_config(config)?;
    let mut host = context.host_facts();
    host.detection = context.detect_gpus()?;
    host.origin = context.settings().sources.unwrap_or(Origin::Upstream);
    // Downloading writes to the root, and gc must wait until the archives are copied.
    let mut _root_lock = None;
    if options.with_sources {
        _root_lock = Some(users_context.root()?.begin_work()?);
    }
    let inputs = export::ExportInputs {
        ecosystem: options.ecosystem,
        planner: context.planner(&host)?,
        checksums: options.checksums,
        root: context.root().ok(),
        fetcher: options
            .with_sources
            .then(|| users_context.fetcher())
            .transpose()?,
        names_targets,
    };
    let files = export::generate(&inputs, request)?.save(&options.out)?;
    Ok(Report { files })
}

/// The files are for other machines, so this one's GPUs and toolchain count only if a flag asks.
fn for_other_machines(context: &Context) -> Config {
    let mut config = context.config.clone();
    if config.settings.gpu.is_none() && matches!(config.profile.gpu, GpuChoice::Auto) {
        config = config.for_targets(&config.profile.fallback_gpu);
    }
    config.profile.toolchain = ToolchainKind::Host;
    config
}

/// Takes the versions of the ecosystem's ROCm, unless a profile or a lock chooses a release.
fn on_own_rocm(
    context: &Context,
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
    let catalog = context.catalog()?;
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
                context.profiles.layering(Some(&rocm.profile))?.profile,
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
