//! The command that builds a library for a consumer's runtime.

use super::frameworks::Frameworks;
use crate::{
    config::profile::Profiles,
    diagnostic::{Hint, Suggested},
    host::own_environments::is_in_generation,
    recipe::Catalog,
};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

/// Why a library does not fit a consumer.
#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    /// The two need different sonames of HIP.
    MajorVersion,
    /// The library lacks functions that the consumer calls.
    LibraryTooOld,
    /// The runtime has the right soname, and lacks something else. `--for` cannot see that before a
    /// build, so only building on that very runtime helps.
    RuntimeTooOld,
    /// The consumer has two runtimes, whatever the library.
    TwoRuntimes,
}

/// What a library that does not fit must be built on.
pub struct Runtime {
    /// The soname of the consumer's HIP.
    pub soname: Option<String>,
    /// The consumer's own copy.
    pub file: Option<PathBuf>,
}

/// For each soname of HIP that the default versions lack, the oldest release profile that has it.
pub fn profiles_by_soname(catalog: &Catalog, profiles: &Profiles) -> BTreeMap<String, String> {
    let mut chosen = BTreeMap::new();
    for recipe in catalog.readable() {
        let api = recipe.api.iter();
        let parts = api
            .filter(|api| api.library == Frameworks::known().hip())
            .flat_map(|api| &api.has);
        for part in parts {
            let offers = |profile: &str| {
                let version = profiles.version_in(profile, recipe.name())?;
                let is_release = profiles.file(profile).ok()?.for_rocm.is_some();
                let range = part.versions.as_ref();
                let has_it = range.is_none_or(|range| range.accepts(&version));
                has_it.then(|| (is_release, version, profile.to_owned()))
            };
            if let Some(soname) = &part.soname
                && let Some((true, _, profile)) = profiles.names().filter_map(offers).min()
            {
                chosen.insert(soname.clone(), profile);
            }
        }
    }
    chosen
}

/// Completes `install`, which names the package and the consumer.
pub fn hint(
    install: Suggested,
    cause: Cause,
    runtime: &Runtime,
    catalog: &Catalog,
    profiles: &Profiles,
) -> Hint {
    if cause == Cause::TwoRuntimes {
        return "give --for the folder of one framework, and check LD_PRELOAD".into();
    }
    let profiles = profiles_by_soname(catalog, profiles);
    let profile = runtime.soname.as_ref().and_then(|it| profiles.get(it));
    let install = match (runtime.file.as_deref().and_then(rocm_of), profile) {
        (Some(rocm), _) => install.flag("rocm", rocm.display()),
        (None, _) if cause == Cause::RuntimeTooOld => {
            return Hint::run(
                "with the consumer's release of ROCm in DIR, run {}",
                install.flag("rocm", "DIR"),
            );
        }
        (None, Some(profile)) => install.flag("profile", profile),
        (None, None) => install,
    };
    Hint::run("run {} with your patches and options", install)
}

/// The value for `--rocm` that builds on this runtime. A runtime that a framework bundles has no
/// headers.
pub fn rocm_of(runtime: &Path) -> Option<PathBuf> {
    let runtime = runtime.canonicalize().ok()?;
    let above = || runtime.ancestors().skip(2);
    let top = match above().find(|it| it.ends_with(&Frameworks::known().sdk_folder)) {
        // The SDK is in PREFIX/lib/pythonX.Y/site-packages.
        Some(sdk) => sdk.ancestors().nth(4),
        None => above().take(2).find(|top| top.join("include/hip").is_dir()),
    };
    top.filter(|top| !is_in_generation(top)).map(Path::to_owned)
}
