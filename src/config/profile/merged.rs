//! What all the layers of profiles say together.

use super::schema::{External, ProfileFile, VersionChoice};
use crate::{
    diagnostic::Diagnostic,
    document::Document,
    gpu::{GpuChoice, Targets},
    recipe::{self, Recipe, Value, Version},
    toolchain::ToolchainKind,
};
use anyhow::{Error, Result};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, sync::Arc};

/// The profile that lies under all others.
pub const DEFAULT: &str = "baseline";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Profile {
    pub release: Option<Version>,
    pub toolchain: ToolchainKind,
    pub gpu: GpuChoice,
    pub fallback_gpu: Targets,
    pub max_glibcxx: Option<Version>,
    pub easybuild_gcccore: Option<Version>,
    pub versions: BTreeMap<String, Chosen<VersionChoice>>,
    pub options: BTreeMap<String, BTreeMap<String, Chosen<Value>>>,
    pub replace: BTreeMap<String, Chosen<String>>,
    pub pins: BTreeMap<String, String>,
    pub externals: BTreeMap<String, External>,
}

/// A choice, and the profile that made it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Chosen<T> {
    pub value: T,
    pub profile: String,
    pub is_built_in: bool,
    /// The profile applies though the user did not name it.
    pub is_implicit: bool,
    /// For errors to quote. A process that was handed the configuration does without.
    #[serde(skip)]
    document: Option<Arc<Document>>,
}

impl<T> Chosen<T> {
    fn new(value: T, profile: &str, document: &Arc<Document>) -> Self {
        Self {
            value,
            profile: profile.to_owned(),
            is_built_in: document.path.is_none(),
            is_implicit: false,
            document: Some(document.clone()),
        }
    }

    pub fn error_at(&self, path: &[&str], message: impl Into<Diagnostic>) -> Error {
        match &self.document {
            Some(document) => document.error_at(path, message),
            None => message.into().into(),
        }
    }

    /// Whether the choice is skipped if it does not fit `recipe`. The default profile's choices are
    /// skipped for a user's own recipe, since they were written for the built-in one of that name.
    pub fn is_optional_for(&self, recipe: &Recipe) -> bool {
        self.profile == DEFAULT && self.is_built_in && recipe.document().path.is_some()
    }
}

impl Profile {
    /// Lays one file over what is here.
    pub fn apply(&mut self, name: &str, file: ProfileFile, document: &Arc<Document>) -> Result<()> {
        if let Some(toolchain) = file.toolchain {
            self.toolchain = toolchain;
        }
        if let Some(gpu) = file.gpu {
            let choice = gpu.join(",").parse();
            self.gpu = choice.map_err(|error| document.error_at(&["gpu"], error))?;
        }
        if let Some(fallback) = file.fallback_gpu {
            let targets = Targets::new(fallback.0);
            self.fallback_gpu =
                targets.map_err(|error| document.error_at(&["fallback_gpu"], error))?;
        }
        if file.easybuild_gcccore.is_some() {
            self.easybuild_gcccore = file.easybuild_gcccore;
        }
        if file.release.is_some() {
            self.release = file.release;
        }
        if file.max_glibcxx.is_some() {
            self.max_glibcxx = file.max_glibcxx;
        }
        for (package, version) in file.versions {
            self.versions
                .insert(package, Chosen::new(version.0, name, document));
        }
        for (package, options) in file.options {
            let merged = self.options.entry(package).or_default();
            for (option, value) in options {
                merged.insert(option, Chosen::new(value, name, document));
            }
        }
        for (package, replacement) in file.replace {
            // Replacing a package with itself undoes a lower layer's replacement.
            if package == replacement {
                self.replace.remove(&package);
            } else {
                self.replace
                    .insert(package, Chosen::new(replacement, name, document));
            }
        }
        for (package, commit) in file.pins {
            if !recipe::is_commit(&commit) {
                let error = diagnostic!("this is not a full commit id")
                    .hint("`git rev-parse REF` prints it");
                return Err(document.error_at(&["pins", &package], error));
            }
            self.pins.insert(package, commit);
        }
        for (package, external) in file.externals {
            if let Some(key) = key_with_relative_path(&external) {
                let error = diagnostic!("this path is not absolute").hint("start it with /");
                return Err(document.error_at(&["externals", &package, key], error));
            }
            self.externals.insert(package, external);
        }
        Ok(())
    }
}

fn key_with_relative_path(external: &External) -> Option<&'static str> {
    if external.paths.iter().any(|path| path.is_relative()) {
        return Some("paths");
    }
    external.prefix.is_relative().then_some("prefix")
}
