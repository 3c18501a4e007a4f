//! A resolved package: one version, with its options applied and no conditions left.

use super::packaging::Packaging;
use crate::{
    config::overrides::Override,
    digest::Digest,
    document::Place,
    gpu::Targets,
    recipe::{
        Recipe, Template, Value, Version,
        schema::{Status, System},
    },
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fmt, path::PathBuf, sync::Arc};

pub struct Package {
    pub name: String,
    pub version: Version,
    /// Absent for an external that has none.
    pub recipe: Option<Arc<Recipe>>,
    pub status: Option<Status>,
    /// Why the default version would not do.
    pub explanation: Option<String>,
    /// Present if the host supplies the package; it then has no sources, steps or dependencies.
    pub external: Option<External>,
    pub options: BTreeMap<String, Value>,
    pub sources: Vec<Source>,
    pub depends: Vec<(String, DependencyKind)>,
    /// Present for a package with device code.
    pub gpu_targets: Option<Targets>,
    pub patches: Vec<Patch>,
    pub substitutions: Vec<Substitution>,
    pub steps: Steps,
    pub exports: Exports,
    pub checks: Checks,
    pub hints: Hints,
    pub probes: Vec<Probe>,
    pub packaging: Packaging,
    /// The user's changes. They are in the sources, and come last among the patches and flags.
    pub overrides: Override,
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

#[derive(Clone, Serialize)]
pub struct External {
    pub prefix: PathBuf,
    pub libraries: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<PathBuf>,
    pub fingerprint: Digest,
    /// A fingerprint of what only compiling reads. It is an ingredient of its own.
    #[serde(skip)]
    pub headers: Option<Digest>,
}

impl Package {
    /// Whether the source is not the one that the recipe's edits were written for.
    pub fn has_other_source(&self) -> bool {
        self.overrides.replaces_source() || !self.overrides.patches.is_empty()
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

/// From the weakest to the strongest: each is needed wherever those before it are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DependencyKind {
    Build,
    Dev,
    Run,
}

impl DependencyKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Build => "build",
            Self::Dev => "dev",
            Self::Run => "run",
        }
    }
}

#[derive(Serialize)]
pub struct Source {
    #[serde(flatten)]
    pub location: Location,
    pub from: Option<String>,
    pub into: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Location {
    Url {
        url: String,
        sha256: Digest,
    },
    Debian {
        package: String,
        binary: bool,
        suite: String,
        sha256: Digest,
    },
    Commit {
        url: String,
        commit: String,
        tree_sha256: Option<Digest>,
    },
    /// A local folder, as an archive with this digest.
    Folder {
        #[serde(skip)]
        path: PathBuf,
        #[serde(skip)]
        excluded: Vec<PathBuf>,
        sha256: Digest,
    },
    /// Not pinned, so it cannot be fetched.
    Branch {
        url: String,
        branch: String,
    },
}

impl Location {
    /// What names the content, wherever it comes from.
    pub fn identity(&self) -> String {
        match self {
            Self::Url { sha256, .. }
            | Self::Debian { sha256, .. }
            | Self::Folder { sha256, .. } => sha256.to_string(),
            Self::Commit { commit, .. } => commit.clone(),
            Self::Branch { .. } => self.to_string(),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Url { url, .. } => f.write_str(url),
            Self::Debian { package, suite, .. } => write!(f, "Debian's {package} ({suite})"),
            Self::Commit { url, commit, .. } => write!(f, "{url} at {commit}"),
            Self::Folder { path, .. } => write!(f, "the folder {}", path.display()),
            Self::Branch { url, branch } => write!(f, "{url} at branch {branch} (unpinned)"),
        }
    }
}

pub struct Patch {
    pub name: String,
    pub text: Vec<u8>,
    pub why: Option<String>,
    /// Absent for an override.
    pub place: Option<Place>,
}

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

/// Its templates hold only paths and GPU targets, which depend on where it is built.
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
pub struct Hints {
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
