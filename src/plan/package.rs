//! A resolved package: one version, with its options applied and no conditions left.

use crate::{
    config::overrides::Override,
    digest::Digest,
    document::Place,
    gpu::Targets,
    recipe::{
        Origin, Recipe, Template, Value, Version,
        schema::{Status, System},
    },
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fmt, path::PathBuf, sync::Arc};

pub use crate::recipe::{
    DependencyKind,
    location::{Location, Source},
};

pub struct Package {
    pub name: String,
    pub version: Version,
    /// Absent for an external that has none.
    pub recipe: Option<Arc<Recipe>>,
    /// Whether the recipe is the lock's copy, which differs from today's.
    pub has_locked_recipe: bool,
    pub status: Option<Status>,
    /// Why the default version would not do.
    pub explanation: Option<String>,
    /// Present if the host supplies the package; it then has no sources, steps or dependencies.
    pub external: Option<External>,
    pub options: BTreeMap<String, Value>,
    pub sources: Vec<Source>,
    /// The commit that stands for a branch among the sources.
    pub pin: Option<String>,
    pub depends: Vec<(String, DependencyKind)>,
    /// Present for a package with device code.
    pub gpu_targets: Option<Targets>,
    pub patches: Vec<Patch>,
    pub substitutions: Vec<Substitution>,
    pub steps: Steps,
    pub exports: Exports,
    pub checks: Checks,
    pub resources: Resources,
    pub probes: Vec<Probe>,
    /// The programs whose runs are cached. They are in no key.
    pub pure_tools: Vec<String>,
    pub bindings: Bindings,
    /// The user's changes. They are in the sources, and come last among the patches and flags.
    pub overrides: Override,
}

/// What the conditions of a package's recipe see, beside the versions of packages.
#[derive(Clone, Default)]
pub struct Bindings {
    /// Every option of the recipe, also those that this version lacks.
    pub options: BTreeMap<String, OptionValue>,
    /// Known once the sources are chosen. Their own conditions see the preferred origin.
    pub origin: Option<Origin>,
}

#[derive(Clone)]
pub struct OptionValue {
    pub value: Value,
    /// Absent for the default.
    pub set_by: Option<String>,
    /// A built-in profile set the value, and means it only for the versions that offer the option.
    pub is_optional: bool,
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

/// Keys hash the JSON of this struct, so renaming a field changes them.
#[derive(Clone, Serialize)]
pub struct External {
    pub prefix: PathBuf,
    pub libraries: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<PathBuf>,
    pub fingerprint: Digest,
    /// A fingerprint of the files that `fingerprint` leaves out, such as headers. It is an ingredient of its own.
    #[serde(skip)]
    pub other_files: Option<Digest>,
}

impl Package {
    pub fn is_untested(&self) -> bool {
        self.status == Some(Status::Untested)
    }

    /// Whether the source is not the one that the recipe's edits were written for.
    pub fn has_other_source(&self) -> bool {
        self.overrides.replaces_source() || !self.overrides.patches.is_empty()
    }

    /// Whether a source names only a branch.
    pub fn is_unpinned(&self) -> bool {
        let mut locations = self.sources.iter().map(|source| &source.location);
        locations.any(|location| matches!(location, Location::Branch { .. }))
    }

    /// The patches that come from the recipe, and not from an override.
    pub fn recipes_patches(&self) -> impl Iterator<Item = &Patch> {
        self.patches.iter().filter(|patch| patch.place.is_some())
    }

    /// How a command line asks for it.
    pub fn spec(&self) -> String {
        match &self.recipe {
            Some(recipe) if recipe.versions.len() > 1 => format!("{}@{}", self.name, self.version),
            _ => self.name.clone(),
        }
    }

    /// Its name and version, and the GPU targets of a device package.
    pub fn label(&self) -> String {
        match &self.gpu_targets {
            Some(targets) => format!("{self} for {targets}"),
            None => self.to_string(),
        }
    }
}

impl External {
    /// All the host's folders that belong to it.
    pub fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.prefix].into_iter().chain(&self.paths)
    }
}

pub struct Patch {
    pub name: String,
    pub text: Vec<u8>,
    pub why: Option<String>,
    /// Absent for an override.
    pub place: Option<Place>,
}

/// Keys hash the JSON of this struct, so renaming a field changes them.
#[derive(Serialize)]
pub struct Substitution {
    pub files: Vec<String>,
    pub pattern: Pattern,
    pub replace: Template,
    #[serde(skip)]
    pub why: Option<String>,
    #[serde(skip)]
    pub place: Place,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Pattern {
    Literal(String),
    Regex(String),
}

/// The only placeholders left in these templates are paths and GPU targets, which depend on where
/// the package is built. Keys hash the JSON of this struct, so renaming a field changes them.
#[derive(Serialize)]
pub struct Steps {
    pub system: System,
    pub subdir: Option<String>,
    pub flags: Vec<Template>,
    pub compiler: Option<Template>,
    pub env: BTreeMap<String, Template>,
    pub before: Vec<Template>,
    pub script: Vec<Template>,
    /// Left out when empty, as in the keys of older releases.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub test: Vec<Template>,
    pub after: Vec<Template>,
}

impl Steps {
    /// The recipe's own shell scripts, in the order in which they run.
    pub fn scripts(&self) -> impl Iterator<Item = &Template> {
        [&self.before, &self.script, &self.test, &self.after]
            .into_iter()
            .flatten()
    }
}

impl Default for Steps {
    fn default() -> Self {
        Self {
            system: System::Bundle,
            subdir: None,
            flags: Vec::new(),
            compiler: None,
            env: BTreeMap::new(),
            before: Vec::new(),
            script: Vec::new(),
            test: Vec::new(),
            after: Vec::new(),
        }
    }
}

/// Keys hash the JSON of this struct, so renaming a field changes them.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Exports {
    pub vars: BTreeMap<String, Template>,
    pub paths: BTreeMap<String, Template>,
    pub prefixes: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Checks {
    pub files: Vec<String>,
    pub commands: Vec<Template>,
    pub device_code: Vec<String>,
    pub host_libraries: Vec<String>,
    pub foreign: Vec<String>,
    pub max_glibcxx: Option<Version>,
}

pub struct Probe {
    pub run: Template,
    pub remedy: String,
}

/// What the recipe says that its build takes.
#[derive(Default)]
pub struct Resources {
    pub usage: Usage,
    pub disk_bytes: u64,
    pub download_bytes: Option<u64>,
    pub output_bytes: Option<u64>,
    /// How to make do with less.
    pub remedy: Option<String>,
}

/// What a build takes. A size that is not known is zero.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Usage {
    pub seconds: Option<f64>,
    /// The largest process that is not a linker.
    pub job_bytes: u64,
    pub link_bytes: u64,
}
