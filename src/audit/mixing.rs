//! Parts of two ROCm releases in one process.

use super::{
    closure::Closure,
    finding::{Finding, Topic},
    object::Object,
};
use crate::{
    files,
    host::{LIBRARY_FOLDERS, rocm},
    recipe::{self, Catalog, Version},
};
use globset::GlobMatcher;
use regex::Regex;
use std::{collections::HashMap, path::Path, sync::LazyLock};

/// The names of ROCm's libraries, from the `[external]` tables of the recipes.
pub struct RocmLibraries {
    globs: Vec<GlobMatcher>,
    /// For each library, the package whose recipe describes it in `[api]`.
    packages: HashMap<String, String>,
}

impl RocmLibraries {
    pub fn new(catalog: &Catalog) -> Self {
        let mut globs = Vec::new();
        let mut packages = HashMap::new();
        for recipe in catalog.readable() {
            if let Some(api) = &recipe.api {
                packages
                    .entry(api.library.clone())
                    .or_insert(recipe.name().to_owned());
            }
            let patterns = recipe
                .external
                .iter()
                .flat_map(|e| e.files.iter().chain(&e.hide));
            let names = patterns.filter_map(|pattern| pattern.strip_prefix("lib/"));
            globs.extend(names.filter_map(|name| recipe::glob(name).ok()));
        }
        Self { globs, packages }
    }

    pub fn package_of(&self, library: &str) -> Option<&String> {
        self.packages.get(library)
    }

    fn includes(&self, object: &Object) -> bool {
        let name = object.family() + ".so";
        self.globs.iter().any(|glob| glob.is_match(&name)) || release_in_name(object).is_some()
    }

    /// The ROCm release of a library, from its file name or else from the ROCm tree that it is in.
    pub fn release(&self, object: &Object) -> Option<Version> {
        if let Some(release) = release_in_name(object) {
            return Some(release);
        }
        if !self.includes(object) {
            return None;
        }
        let real = object.path.canonicalize().ok()?;
        let folder = real.parent()?;
        let is_prefix = |top: &&Path| LIBRARY_FOLDERS.iter().any(|lib| top.join(lib) == folder);
        rocm::read_version(folder.ancestors().find(is_prefix)?)
    }

    /// Finds duplicate libraries and mixed releases. Duplicates of the library family `replaced`
    /// are not reported, since the caller checks those itself.
    pub fn mixed(&self, closure: &Closure, replaced: Option<&str>) -> Vec<Finding> {
        const REMEDY: &str = "take all of ROCm from one tree: check LD_LIBRARY_PATH and LD_PRELOAD, \
            or build against the ROCm in use with --rocm";
        let mut parts: Vec<&Object> = Vec::new();
        let mut details = Vec::new();
        for object in closure.objects().filter(|object| self.includes(object)) {
            let family = object.family();
            match parts.iter().find(|earlier| earlier.family() == family) {
                Some(_) if replaced == Some(&family) => {}
                Some(earlier) => details.push(format!(
                    "two copies of {family} are loaded: {} and {}",
                    earlier.path.display(),
                    object.path.display()
                )),
                None => parts.push(object),
            }
        }
        let problem = |detail| Finding::problem(Topic::Mixed, detail).hint(REMEDY);
        let mut findings = Vec::from_iter(details.into_iter().map(problem));
        let mut others = parts.clone();
        others.retain(|part| replaced != Some(&part.family()));
        match (self.mixed_releases(&others), self.mixed_releases(&parts)) {
            (Some(detail), _) => findings.push(problem(detail)),
            // A replacement is meant to run on the consumer's release, if it finds its symbols there.
            (None, Some(detail)) => findings.push(Finding::warning(Topic::Mixed, detail)),
            (None, None) => {}
        }
        findings
    }

    fn mixed_releases(&self, parts: &[&Object]) -> Option<String> {
        let mut dated: Vec<_> = parts
            .iter()
            .filter_map(|part| Some((self.release(part)?, part.path.display())))
            .collect();
        // The most precise version comes first, since 6.4 agrees with both 6.4.1 and 6.4.3.
        dated.sort_by_key(|(release, _)| std::cmp::Reverse(release.as_str().matches('.').count()));
        let (one, first) = dated.first()?;
        let (other, second) = dated
            .iter()
            .find(|(release, _)| one.compare_to_pattern(release).is_ne())?;
        Some(format!(
            "ROCm {one} and {other} are mixed: {first} and {second}"
        ))
    }
}

/// AMD ends a library's file name with the release: `.60301` is 6.3.1.
fn release_in_name(object: &Object) -> Option<Version> {
    static ENDING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\.so(?:\.[0-9]+){2}\.([4-9]|1[0-9])0([0-9])0([0-9])$").expect("valid")
    });
    let name = files::name_of(&object.path.canonicalize().ok()?);
    let (_, numbers) = ENDING.captures(&name)?.extract::<3>();
    numbers.join(".").parse().ok()
}
