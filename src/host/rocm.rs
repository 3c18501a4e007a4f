//! A ROCm that is already installed. Recipes say how their packages are recognised in one.

use super::{LIBRARY_FOLDERS, Machine, fingerprint};
use crate::{
    digest::Digest,
    files,
    recipe::{self, Catalog, Recipe, Version},
    text::listed,
};
use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

#[derive(Clone)]
pub struct InstalledRocm {
    pub path: PathBuf,
    pub version: Version,
    pub packages: BTreeSet<String>,
    pub fingerprint: Digest,
}

impl InstalledRocm {
    /// The first usable ROCm among those that this machine points to.
    pub fn find(machine: &Machine, catalog: &Catalog) -> Result<Self> {
        let mut failure =
            diagnostic!("found no usable ROCm through ROCM_PATH or PATH, in /opt or in /usr");
        for path in candidates(machine) {
            match Self::at(&path, catalog) {
                Ok(rocm) => return Ok(rocm),
                // Every machine has a /usr; it is worth naming only if it has a part of ROCm.
                Err(_) if path == Path::new("/usr") && read_version(&path).is_none() => {}
                Err(error) => failure = failure.detail(error),
            }
        }
        bail!(failure.hint("name its folder with --rocm DIR, or leave --rocm out to build it"))
    }

    pub fn at(path: &Path, catalog: &Catalog) -> Result<Self> {
        let unusable = format!("{} is not a usable ROCm", path.display());
        let path = path.canonicalize().with_context(|| unusable.clone())?;
        let mut packages = BTreeSet::new();
        let mut found = Vec::new();
        let mut missing = Vec::new();
        for recipe in readable(catalog) {
            let name = recipe.name();
            let Some(external) = &recipe.external else {
                continue;
            };
            let matches = expand(&path, &external.files);
            if !matches.is_empty() {
                packages.insert(name.to_owned());
            } else if external.required {
                missing.push(format!("{name} ({})", external.files.join(" or ")));
            }
            found.extend(matches);
        }
        ensure!(
            missing.is_empty(),
            diagnostic!("{unusable}: it lacks {}", listed(missing)).hint(
                "install ROCm's development packages there, or leave --rocm out to build them"
            )
        );
        let version = read_version(&path).with_context(|| {
            format!(
                "{unusable}: neither .info/version nor include/hip/hip_version.h gives its version"
            )
        })?;
        let fingerprint = Digest::of_value(&(&version, fingerprint(found)));
        Ok(Self {
            path,
            version,
            packages,
            fingerprint,
        })
    }
}

/// A recipe that cannot be read is an error only in a plan that needs it.
pub fn readable(catalog: &Catalog) -> impl Iterator<Item = Arc<Recipe>> {
    catalog.names().filter_map(|name| catalog.get(name).ok())
}

/// The existing folders that may hold a ROCm, best first.
fn candidates(machine: &Machine) -> Vec<PathBuf> {
    let mut places = Vec::new();
    if let Some(named) = machine.variable("ROCM_PATH") {
        places.push(PathBuf::from(named));
    }
    if let Some(hipcc) = machine.program("hipcc")
        && let Ok(hipcc) = hipcc.canonicalize()
        && let Some(prefix) = hipcc.ancestors().nth(2)
    {
        places.push(prefix.to_owned());
    }
    places.push("/opt/rocm".into());
    let mut versioned = expand(Path::new("/opt"), &["rocm-*".into()]);
    versioned.sort_by_key(|path| std::cmp::Reverse(read_version(path)));
    places.extend(versioned);
    places.push("/usr".into());

    let mut existing = Vec::new();
    for place in places {
        if let Ok(path) = place.canonicalize()
            && !existing.contains(&path)
        {
            existing.push(path);
        }
    }
    existing
}

/// Distributions ship no `.info/version`; HIP's major and minor numbers are the release's.
pub fn read_version(path: &Path) -> Option<Version> {
    let find = |file: &str, pattern: &str| {
        let text = std::fs::read_to_string(path.join(file)).ok()?;
        Some(Regex::new(pattern).expect("valid").captures(&text)?[1].to_owned())
    };
    let hip = |part| {
        find(
            "include/hip/hip_version.h",
            &format!(r"define\s+HIP_VERSION_{part}\s+(\d+)"),
        )
    };
    let stated = find(".info/version", r"(\d+(?:\.\d+)+)");
    stated
        .or_else(|| Some(format!("{}.{}", hip("MAJOR")?, hip("MINOR")?)))?
        .parse()
        .ok()
}

/// The files of ROCms in `/usr` and `/usr/local`, other than `chosen`, which a host build would see.
pub fn strays(catalog: &Catalog, chosen: Option<&Path>) -> Result<Vec<PathBuf>> {
    let mut strays = BTreeSet::new();
    for top in ["/usr", "/usr/local"].map(Path::new) {
        if chosen == Some(top) || read_version(top).is_none() {
            continue;
        }
        for recipe in readable(catalog) {
            let found = recipe
                .external
                .iter()
                .flat_map(|external| expand(top, &external.hide));
            strays.extend(found.filter_map(|path| path.canonicalize().ok()));
        }
    }
    strays.retain(|path| path.starts_with("/usr"));
    Ok(strays.into_iter().collect())
}

/// The existing paths under `top` that the globs match; `lib/` stands for every library folder.
fn expand(top: &Path, patterns: &[String]) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for pattern in patterns {
        if let Some(rest) = pattern.strip_prefix("lib/") {
            for folder in LIBRARY_FOLDERS {
                paths.extend(matching_paths(top, &format!("{folder}/{rest}")));
            }
        } else {
            paths.extend(matching_paths(top, pattern));
        }
    }
    paths
}

fn matching_paths(top: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut paths = vec![top.to_owned()];
    for part in pattern.split('/') {
        paths = paths
            .iter()
            .flat_map(|folder| matching_children(folder, part))
            .collect();
    }
    paths.retain(|path| path.exists());
    paths
}

fn matching_children(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    if !pattern.contains(['*', '?', '[', '{']) {
        return vec![folder.join(pattern)];
    }
    let (Ok(glob), Ok(mut children)) = (recipe::glob(pattern), files::children(folder)) else {
        return Vec::new();
    };
    children.retain(|child| glob.is_match(files::name_of(child)));
    children
}
