//! A recipe as the rest of the program sees it.

use super::{
    schema::{Faulty, RecipeFile, Script, Source},
    template::Template,
    value::Value,
    version::Version,
};
use crate::{diagnostic::Diagnostic, document::Document, gpu::Target, text::listed};
use anyhow::Error;
use std::{ops::Deref, sync::Arc};

/// A valid recipe, with what it inherits merged in.
#[derive(Clone, Debug)]
pub struct Recipe {
    pub(super) file: RecipeFile,
    /// Its own file, the files that it includes, and then its ancestors' files.
    pub documents: Vec<Arc<Document>>,
    /// The other packages that it inherits from, its parent first.
    pub ancestors: Vec<String>,
    /// An overlay changes more than its versions and packaging.
    pub is_changed_by_overlay: bool,
}

impl Deref for Recipe {
    type Target = RecipeFile;

    fn deref(&self) -> &RecipeFile {
        &self.file
    }
}

impl Recipe {
    pub fn name(&self) -> &str {
        &self.package.name
    }

    pub fn document(&self) -> &Arc<Document> {
        &self.documents[0]
    }

    /// Whether it is a built-in recipe, or extends one.
    pub fn is_built_in_beneath(&self) -> bool {
        let label = format!("<built-in>/recipes/{}.toml", self.name());
        self.documents
            .iter()
            .any(|document| document.label == label)
    }

    /// Whether its file extends another of the same name.
    pub fn is_overlay(&self) -> bool {
        let own = self.document().parse::<RecipeFile>();
        own.is_ok_and(|own| own.package.inherits.as_deref() == Some(self.name()))
    }

    /// An error that points at the string `text`, in whichever file has it.
    pub fn error_on(&self, text: &str, message: impl Into<Diagnostic>) -> Error {
        let message = message.into();
        for document in &self.documents {
            if let Some(error) = document.error_on(text, message.clone()) {
                return error;
            }
        }
        self.document().error_at(&["package", "name"], message)
    }

    /// The value that an option has in a version, unless something sets it.
    pub fn default_of(&self, option: &str, version: &Version) -> Option<&Value> {
        let own = self
            .versions
            .get(version)
            .and_then(|release| release.defaults.get(option));
        own.or(self.options.get(option).map(|spec| &spec.default))
    }

    /// The sources of every version.
    pub fn all_sources(&self) -> impl Iterator<Item = &Source> {
        self.versions.values().flat_map(|release| &release.sources)
    }

    /// Every shell script, whatever its condition.
    pub(super) fn scripts(&self) -> impl Iterator<Item = &Script> {
        let build = &self.build;
        let lists = [
            &build.before,
            &build.script,
            &build.test,
            &build.after,
            &self.check.commands,
        ];
        lists
            .into_iter()
            .flat_map(|list| list.iter())
            .map(|entry| &entry.0)
    }

    /// The value of every exported variable, whatever its condition.
    pub(super) fn exported_values(&self) -> impl Iterator<Item = &Template> {
        let variables = self.export.vars.values().chain(self.export.paths.values());
        variables.map(|variable| &variable.value)
    }

    /// Every text that may hold placeholders, whatever its condition.
    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        let build = &self.build;
        self.scripts()
            .map(|script| &script.run)
            .chain(build.env.values().map(|variable| &variable.value))
            .chain(self.exported_values())
            .chain(build.flags.iter().flat_map(|entry| entry.flags.iter()))
            .chain(self.substitute.iter().map(|entry| &entry.replace))
            .chain(&build.compiler)
    }

    pub fn dependency_names(&self) -> impl Iterator<Item = &str> {
        let depends = &self.depends;
        depends
            .build
            .iter()
            .chain(&depends.run)
            .chain(&depends.dev)
            .map(|entry| entry.name.as_str())
    }

    /// The exact version, or else the newest that starts with it.
    pub fn matching(&self, wanted: &Version) -> Option<&Version> {
        if let Some((exact, _)) = self.versions.get_key_value(wanted) {
            return Some(exact);
        }
        self.versions
            .keys()
            .rfind(|version| version.compare_to_pattern(wanted).is_eq())
    }

    /// The error for a version that the recipe lacks.
    pub fn no_version(&self, wanted: &Version) -> Diagnostic {
        diagnostic!("{} has no version {wanted}", self.name()).hint(self.versions_hint())
    }

    pub fn versions_hint(&self) -> String {
        format!("its versions are {}", listed(self.versions.keys()))
    }

    /// The processors that a version supports, if the recipe limits them.
    pub fn supported_targets(&self, version: &Version) -> Option<Vec<Target>> {
        let release = self.versions.get(version);
        if let Some(own) = release.and_then(|release| release.gpu_targets.as_ref()) {
            return Some(own.clone());
        }
        let (mut targets, more) = match &self.gpu {
            Some(gpu) if gpu.also.is_empty() => return gpu.targets.clone(),
            Some(gpu) => (gpu.targets.clone().unwrap_or_default(), &gpu.also),
            None => (Vec::new(), &self.runs_on),
        };
        for entry in more.iter().filter(|entry| entry.versions.accepts(version)) {
            targets.extend(entry.targets.iter().cloned());
        }
        if self.gpu.is_none() && targets.is_empty() {
            return None;
        }
        // Shorter names first, so that gfx942 comes before gfx1030.
        targets.sort_by_key(|target| (target.processor().len(), target.processor()));
        Some(targets)
    }

    pub fn supports(&self, version: &Version, target: &Target) -> bool {
        self.supported_targets(version).is_none_or(|known| {
            known
                .iter()
                .any(|known| known.processor() == target.processor())
        })
    }

    /// Those of `targets` for which `version` is built only if it is named.
    pub fn needing_name<'t>(&self, version: &Version, targets: &'t [Target]) -> Vec<&'t Target> {
        let listed = self
            .versions
            .get(version)
            .map_or(&[][..], |it| &it.by_name_for);
        let is_listed =
            |target: &&Target| listed.iter().any(|it| it.processor() == target.processor());
        targets.iter().filter(is_listed).collect()
    }

    /// The known faults that builds of `version` have, unless they have the patch that each names.
    pub fn faults(&self, version: &Version) -> impl Iterator<Item = &Faulty> {
        self.faulty
            .iter()
            .filter(|entry| entry.versions.accepts(version))
    }

    /// The version of an installed ROCm's release. Failing that, the next one in its series, which
    /// has that release's fixes, or else the last one.
    pub fn for_rocm(&self, release: &Version) -> Option<&Version> {
        if let Some(version) = self.matching(release) {
            return Some(version);
        }
        let series = release.series();
        let mut versions = self.versions.keys();
        versions
            .find(|version| *version > release && version.compare_to_pattern(&series).is_eq())
            .or_else(|| self.matching(&series))
    }
}
