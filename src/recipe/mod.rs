//! Recipes: reading them, and what they may say.

mod catalog;
pub mod condition;
mod inherit;
mod origin;
pub mod packaging;
pub mod schema;
pub mod template;
mod validate;
mod value;
mod version;

pub use catalog::{Catalog, read_patch};
pub use condition::{Condition, Requirement};
pub use origin::Origin;
pub use template::Template;
pub use validate::{glob, is_commit};
pub use value::Value;
pub use version::Version;

use crate::{diagnostic::Diagnostic, document::Document, gpu::Target, text::listed};
use anyhow::Error;
use schema::RecipeFile;
use std::{ops::Deref, sync::Arc};

/// A valid recipe, with what it inherits merged in.
#[derive(Debug)]
pub struct Recipe {
    file: RecipeFile,
    /// Its own file, then its ancestors'.
    documents: Vec<Arc<Document>>,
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

    /// An error that points at the string `text`, in whichever file has it.
    pub fn error_on(&self, text: &str, message: impl Into<Diagnostic>) -> Error {
        let message = message.into();
        let found = self
            .documents
            .iter()
            .find_map(|document| document.error_on(text, message.clone()));
        found.unwrap_or_else(|| {
            self.document()
                .error_at(&["package", "name"], message.clone())
        })
    }

    /// Every text that may hold placeholders, whatever its condition.
    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        let (build, export) = (&self.build, &self.export);
        let scripts = [
            &build.before,
            &build.script,
            &build.after,
            &self.check.commands,
        ];
        let variables = build
            .env
            .values()
            .chain(export.vars.values())
            .chain(export.paths.values());
        (scripts
            .into_iter()
            .flat_map(|scripts| scripts.iter())
            .map(|script| &script.run))
        .chain(variables.map(|variable| &variable.value))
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
        let exact = self
            .versions
            .get_key_value(wanted)
            .map(|(version, _)| version);
        exact.or_else(|| {
            self.versions
                .keys()
                .rfind(|v| v.compare_to_pattern(wanted).is_eq())
        })
    }

    /// The message for a version that the recipe lacks.
    pub fn no_version(&self, wanted: &Version) -> String {
        format!(
            "{} has no version {wanted}\n{}",
            self.name(),
            self.versions_hint()
        )
    }

    pub fn versions_hint(&self) -> String {
        format!("hint: its versions are {}", listed(self.versions.keys()))
    }

    /// The processors that a version supports, if the recipe limits them.
    pub fn supported_targets(&self, version: &Version) -> Option<&[Target]> {
        let own = self
            .versions
            .get(version)
            .and_then(|release| release.gpu_targets.as_deref());
        own.or(self.gpu.as_ref().and_then(|gpu| gpu.targets.as_deref()))
    }
}

/// Whether `text` may name a package or an option. Such names are safe in paths and scripts.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c))
}
