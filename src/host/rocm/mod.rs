//! A ROCm that is already installed. Recipes say how their packages are recognised in one.

mod layout;
mod pip_sdk;

pub use layout::read_version;

use super::{Machine, fingerprint, fingerprint_other_files, linked_folders, packages};
use crate::{
    digest::Digest,
    files,
    host::child,
    recipe::{Catalog, Version},
    text::{listed, shell_word},
};
use anyhow::{Context, Result, bail, ensure};
use layout::{VERSION_FILE, VERSION_HEADER, expand};
use pip_sdk::PipSdk;
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
};

#[derive(Clone)]
pub struct InstalledRocm {
    pub path: PathBuf,
    /// ROCm's number, and not HIP's own.
    pub version: Version,
    pub packages: BTreeMap<String, Part>,
    /// The folders outside `path` that this ROCm cannot work without.
    pub folders: Vec<PathBuf>,
    pub fingerprint: Digest,
    /// A fingerprint of its packages' other files, such as headers and device libraries.
    pub other_files: Option<Digest>,
}

/// One package of an installed ROCm.
#[derive(Clone)]
pub struct Part {
    pub version: Version,
    /// What its recipe's `[external]` table found out.
    pub vars: BTreeMap<String, String>,
    pub paths: BTreeMap<String, String>,
}

impl InstalledRocm {
    /// The first usable ROCm among those that this machine points to.
    pub fn find(machine: &Machine, catalog: &Catalog) -> Result<Self> {
        let mut failure = diagnostic!(
            "found no usable ROCm through ROCM_PATH or PATH, in the active Python environment, in /opt or in /usr"
        );
        for path in candidates(machine) {
            match Self::at(&path, catalog) {
                Ok(rocm) => return Ok(rocm),
                // The environment's frameworks load its SDK, so no other ROCm can take that one's place.
                Err(error) if PipSdk::at(&path).is_some() => return Err(error),
                // Every machine has a /usr; it is worth naming only if it has a part of ROCm.
                Err(_) if path == Path::new("/usr") && read_version(&path).is_none() => {}
                Err(error) => failure = failure.detail(error),
            }
        }
        bail!(failure.hint("name its folder with --rocm DIR, or leave --rocm out to build it"))
    }

    /// The ROCm that a folder is, or holds as AMD's packages or its pip SDK lay one out.
    pub fn at(path: &Path, catalog: &Catalog) -> Result<Self> {
        refuse_file(path)?;
        let path = &files::resolve(path);
        if let Some(sdk) = PipSdk::at(path) {
            return Self::read(&sdk.development_tree()?, sdk.parts(), catalog);
        }
        let nested = layout::nested_release(path);
        Self::read(nested.as_deref().unwrap_or(path), Vec::new(), catalog)
    }

    /// `siblings` are folders whose libraries this ROCm loads.
    fn read(path: &Path, siblings: Vec<PathBuf>, catalog: &Catalog) -> Result<Self> {
        let unusable = format!("{} is not a usable ROCm", path.display());
        let path = path.canonicalize().with_context(|| unusable.clone())?;
        let mut present = Vec::new();
        let mut found = Vec::new();
        let mut missing = Vec::new();
        for recipe in catalog.readable() {
            let Some(external) = &recipe.external else {
                continue;
            };
            let matches = expand(&path, &external.files);
            if let Some(file) = matches.last() {
                present.push((recipe.name().to_owned(), external.clone(), file.clone()));
            } else if external.required {
                missing.push(format!(
                    "{} ({})",
                    recipe.name(),
                    external.files.join(" or ")
                ));
            }
            found.extend(matches);
        }
        let remedy = match path.join("pyvenv.cfg").exists() {
            true => {
                "this virtual environment has no pip SDK of AMD's; install 'rocm[devel]' there, from AMD's index, or leave --rocm out"
            }
            false => "install ROCm's development packages there, or leave --rocm out to build them",
        };
        ensure!(
            missing.is_empty(),
            diagnostic!("{unusable}: it lacks {}", listed(missing)).hint(remedy)
        );
        let mut version = match (layout::stated_version(&path), layout::hip_version(&path)) {
            (Some(stated), _) => stated,
            (None, Some(hip)) => catalog.releases()?.series_of_hip(&hip).unwrap_or(hip),
            (None, None) => {
                bail!("{unusable}: neither {VERSION_FILE} nor {VERSION_HEADER} gives its version")
            }
        };
        let fingerprint = Digest::of_value(&(&version, fingerprint(found.clone())));

        // AMD releases all parts as one. A distribution mixes releases, so its package manager is asked.
        let header = path.join(VERSION_HEADER);
        let mut versions = HashMap::new();
        if !path.join(VERSION_FILE).exists() && linked_folders::is_of_system(&path) {
            let files = present.iter().map(|(_, _, file)| file.as_path());
            versions = packages::owners_versions(&files.chain([&*header]).collect::<Vec<_>>());
        }
        // ROCm's number is never behind HIP's, so an older one is some numbering of the packager's.
        if let Some(exact) = versions.get(&header)
            && exact.series() >= version
        {
            version = exact.clone();
        }

        let of_parts = present
            .iter()
            .flat_map(|(_, external, _)| expand(&path, &external.hide));
        let headers = of_parts
            .clone()
            .filter(|found| found.starts_with(path.join("include")));
        let other_files = fingerprint_other_files(headers, of_parts, &found);

        let mut folders = linked_folders::through_links(&path);
        folders.extend(siblings);
        folders.extend(
            found
                .iter()
                .flat_map(|file| linked_folders::through_run_path(file)),
        );
        let mut packages = BTreeMap::new();
        for (name, external, file) in present {
            folders.extend(
                external
                    .folders
                    .into_iter()
                    .filter(|folder| folder.is_dir()),
            );
            let failed = || format!("cannot examine the {name} in {}", path.display());
            let part = Part {
                version: versions.get(&file).unwrap_or(&version).clone(),
                vars: evaluate(&external.vars, &path).with_context(failed)?,
                paths: evaluate(&external.paths, &path).with_context(failed)?,
            };
            packages.insert(name, part);
        }
        Ok(Self {
            folders: linked_folders::outermost(folders, &path),
            path,
            version,
            packages,
            fingerprint,
            other_files,
        })
    }
}

/// Links are not followed for the hint, since a virtual environment's `python` leads out of it.
fn refuse_file(path: &Path) -> Result<()> {
    if !path.is_file() {
        return Ok(());
    }
    let absolute = std::path::absolute(path)?;
    let bin = absolute.parent().filter(|it| it.ends_with("bin"));
    let hint = match bin.and_then(Path::parent) {
        Some(top) => format!("pass `--rocm {}`", shell_word(top)),
        None => "name the top folder of a ROCm, or of a virtual environment".into(),
    };
    bail!(diagnostic!("{} is a file, and --rocm takes a folder", path.display()).hint(hint))
}

/// Each script prints its variable's value, or nothing to leave it unset.
fn evaluate(scripts: &BTreeMap<String, String>, prefix: &Path) -> Result<BTreeMap<String, String>> {
    let mut values = BTreeMap::new();
    for (name, script) in scripts {
        // As in a build, nothing of the caller's environment counts.
        let command = child::command("/bin/sh", ["-c", script]).full_env([
            ("PREFIX", prefix.as_os_str()),
            ("PATH", "/usr/bin:/bin".as_ref()),
        ]);
        let value = child::output("sh", &command)?;
        if !value.trim().is_empty() {
            values.insert(name.clone(), value.trim().to_owned());
        }
    }
    Ok(values)
}

/// The existing folders that may hold a ROCm, best first.
fn candidates(machine: &Machine) -> Vec<PathBuf> {
    let machine = &machine.without_own_environments();
    let named = |variable| machine.variable(variable).map(PathBuf::from);
    let mut places = Vec::from_iter(named("ROCM_PATH"));
    let environments = ["VIRTUAL_ENV", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(named);
    places.extend(environments.filter(|path| PipSdk::at(path).is_some()));
    if let Some(hipcc) = machine.program("hipcc")
        && let Ok(hipcc) = hipcc.canonicalize()
        && let Some(prefix) = hipcc.ancestors().nth(2)
    {
        places.push(prefix.to_owned());
    }
    places.push("/opt/rocm".into());
    places.extend(layout::newest_first(Path::new("/opt"), "rocm-*"));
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

/// The files of ROCms in `/usr` and `/usr/local`, other than `chosen`, which a host build would see.
pub fn strays(catalog: &Catalog, chosen: Option<&Path>) -> Result<Vec<PathBuf>> {
    let mut strays = BTreeSet::new();
    for top in ["/usr", "/usr/local"].map(Path::new) {
        if chosen == Some(top) || read_version(top).is_none() {
            continue;
        }
        for recipe in catalog.readable() {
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
