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
        let mut refusals = Vec::new();
        for path in candidates(machine)? {
            match Self::at(&path, catalog) {
                Ok(rocm) => return Ok(rocm),
                // Every machine has a /usr; it is worth naming only if it has a part of ROCm.
                Err(_) if path == Path::new("/usr") && read_version(&path).is_none() => {}
                Err(error) => refusals.extend(error.to_string().lines().next().map(String::from)),
            }
        }
        refusals
            .push("hint: name its folder with --rocm DIR, or leave --rocm out to build it".into());
        bail!(
            "found no usable ROCm through ROCM_PATH or PATH, in /opt or in /usr\n{}",
            refusals.join("\n")
        )
    }

    pub fn at(path: &Path, catalog: &Catalog) -> Result<Self> {
        let unusable = format!("{} is not a usable ROCm", path.display());
        let path = path.canonicalize().with_context(|| unusable.clone())?;
        let (mut packages, mut found, mut missing) = (BTreeSet::new(), Vec::new(), Vec::new());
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
            "{unusable}: it lacks {}\nhint: install ROCm's development packages there, or leave --rocm out to build them",
            listed(missing)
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

fn candidates(machine: &Machine) -> Result<Vec<PathBuf>> {
    let named = machine.variable("ROCM_PATH").map(PathBuf::from);
    let hipcc = machine
        .program("hipcc")
        .and_then(|path| path.canonicalize().ok());
    let on_path = hipcc.and_then(|path| Some(path.parent()?.parent()?.to_owned()));
    let mut versioned = expand(Path::new("/opt"), &["rocm-*".into()]);
    versioned.sort_by_key(|path| std::cmp::Reverse(read_version(path)));
    let all = named
        .into_iter()
        .chain(on_path)
        .chain(["/opt/rocm".into()])
        .chain(versioned);
    let mut seen = BTreeSet::new();
    let existing = all
        .chain(["/usr".into()])
        .filter_map(|path| path.canonicalize().ok());
    Ok(existing.filter(|path| seen.insert(path.clone())).collect())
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
    let spellings = patterns
        .iter()
        .flat_map(|pattern| match pattern.strip_prefix("lib/") {
            Some(rest) => LIBRARY_FOLDERS
                .map(|folder| format!("{folder}/{rest}"))
                .to_vec(),
            None => vec![pattern.clone()],
        });
    let matches = spellings.flat_map(|pattern| {
        pattern
            .split('/')
            .fold(vec![top.to_owned()], |folders, part| {
                folders
                    .iter()
                    .flat_map(|folder| matching_children(folder, part))
                    .collect()
            })
    });
    matches.filter(|path| path.exists()).collect()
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
