//! The libraries that a framework's Python code opens by path, before one of its binaries is loaded.

use super::{
    frameworks::{Framework, Frameworks, WHEEL_PREFIX, WHEEL_SETTINGS, WheelLibrary},
    object::{Object, family},
};
use crate::{files, host::Machine, recipe};
use anyhow::{Context, Result};
use serde::Deserialize;
use std::path::{Path, PathBuf};

/// Empty for a file of no known framework.
#[derive(Clone, Default)]
pub struct Opening {
    /// What is opened: paths, or the bare names of libraries that are in none of `folders`.
    pub names: Vec<String>,
    /// Where the framework finds the other libraries that its binaries need.
    pub folders: Vec<PathBuf>,
    pub by_handle: bool,
    /// The site-packages folder that the framework is in.
    pub site: Option<PathBuf>,
}

impl Opening {
    pub fn before(object: &Object, machine: &Machine) -> Self {
        let Some((framework, site)) = framework_of(object).or_else(|| opener_beside(object)) else {
            return Self::default();
        };
        let mut opening = Self {
            by_handle: framework.by_handle,
            site: Some(site.to_owned()),
            ..Self::default()
        };
        if !copies(Frameworks::known().hip(), &[object.folder().to_owned()]).is_empty() {
            return opening;
        }
        for pattern in &framework.opens_from {
            opening.folders.extend(folders(pattern, site, machine));
        }
        for library in &framework.opens {
            match copies(library, &opening.folders).first() {
                Some(path) => opening.names.push(path.display().to_string()),
                // Such a framework opens its runtime only if the program asks for that too.
                None if framework.by_handle && !Frameworks::known().is_runtime(library) => {
                    opening.names.push(format!("{library}.so"))
                }
                None => {}
            }
        }
        opening
    }

    /// The library of this family that an installed wheel of `pack` gives the framework.
    pub fn wheel_library(&self, library: &str) -> Result<Option<PathBuf>> {
        #[derive(Deserialize)]
        struct Settings {
            libraries: Vec<WheelLibrary>,
        }
        let Some(site) = &self.site else {
            return Ok(None);
        };
        for package in files::children(site)?.iter().filter(|it| is_wheel(it)) {
            let path = package.join(WHEEL_SETTINGS);
            let settings: Settings = serde_json::from_slice(&fs_err::read(&path)?)
                .with_context(|| format!("cannot read {}", path.display()))?;
            let mut libraries = settings.libraries.into_iter();
            if let Some(found) = libraries.find(|it| family(&it.file) == library) {
                return Ok(Some(package.join(found.file)));
            }
        }
        Ok(None)
    }
}

/// Whether `folder` is the Python package of a wheel that `pack` made.
pub fn is_wheel(folder: &Path) -> bool {
    files::name_of(folder).starts_with(WHEEL_PREFIX) && folder.join(WHEEL_SETTINGS).is_file()
}

/// Whether a file is in a package that a framework opens libraries from, such as AMD's SDK.
pub fn is_opened_for_others(object: &Object, machine: &Machine) -> bool {
    let Some((framework, site)) = opener_beside(object) else {
        return false;
    };
    let patterns = framework.opens_from.iter();
    let mut folders = patterns.flat_map(|pattern| folders(pattern, site, machine));
    folders.any(|it| object.path.starts_with(it.parent().unwrap_or(&it)))
}

/// The framework that a file is a binary of, and its site-packages folder.
pub fn framework_of(object: &Object) -> Option<(&'static Framework, &Path)> {
    Frameworks::known().each.iter().find_map(|framework| {
        let site = framework.binaries.iter().find_map(|pattern| {
            let site = object.path.ancestors().nth(pattern.split('/').count())?;
            let relative = object.path.strip_prefix(site).ok()?;
            // Compiling a glob takes long, and a virtual environment has thousands of binaries.
            let start = pattern.split(['*', '/']).next()?;
            let matches = relative.to_str()?.starts_with(start)
                && recipe::glob(pattern).ok()?.is_match(relative);
            matches.then_some(site)
        })?;
        Some((framework, site))
    })
}

/// A framework with no binaries, in a site-packages folder that also holds this library.
fn opener_beside(object: &Object) -> Option<(&'static Framework, &Path)> {
    let frameworks = Frameworks::known().each.iter();
    let mut openers =
        frameworks.filter(|it| it.binaries.is_empty() && object.interpreter.is_none());
    openers.find_map(|framework| {
        let has_it = |site: &&Path| framework.modules.iter().any(|it| site.join(it).is_dir());
        Some((framework, object.folder().ancestors().find(has_it)?))
    })
}

/// The folders that an entry of `opens_from` stands for.
fn folders(pattern: &str, site: &Path, machine: &Machine) -> Vec<PathBuf> {
    let (first, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
    let tops = if let Some(variable) = first.strip_prefix('$') {
        Vec::from_iter(machine.variable(variable).map(PathBuf::from))
    } else if first.is_empty() {
        vec!["/".into()]
    } else {
        let glob = recipe::glob(first).expect("valid");
        let mut tops = files::children(site).unwrap_or_default();
        tops.retain(|top| glob.is_match(files::name_of(top)));
        tops
    };
    let folders = tops.into_iter().map(|top| top.join(rest));
    folders.filter(|folder| folder.is_dir()).collect()
}

/// The files of a library's family, in the order of the folders.
pub fn copies(library: &str, folders: &[PathBuf]) -> Vec<PathBuf> {
    let children = |folder: &PathBuf| files::children(folder).unwrap_or_default();
    let is_copy = |path: &PathBuf| {
        let name = files::name_of(path);
        name.contains(".so") && family(&name) == library && path.is_file()
    };
    folders.iter().flat_map(children).filter(is_copy).collect()
}
