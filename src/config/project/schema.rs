//! A project file as it is written. The doc comments here become the JSON Schema's descriptions.

use crate::{
    config::profile::schema::{External, ProfileFile, VersionChoice, with_profile_keys},
    document::shorthand::{Entry, List},
    gpu::Target,
    recipe::{Origin, Value, Version},
    root::Isolation,
    toolchain::ToolchainKind,
};
use schemars::JsonSchema;
use serde::Deserialize;
use std::{collections::BTreeMap, path::PathBuf};

with_profile_keys! {
    /// A rocbuild project, or one of its environments. Paths are relative to the file.
    pub struct ProjectFile {
        /// What to install, as NAME or NAME@VERSION.
        pub packages: Option<List<String>>,
        /// The environment's path.
        pub prefix: Option<String>,
        /// Where all state lives.
        pub root: Option<String>,
        /// Folders to lay over the built-in recipes.
        pub recipes: List<String>,
        /// Folders to lay over the built-in profiles.
        pub profiles: List<String>,
        /// Where sources with two origins come from.
        pub sources: Option<Origin>,
        /// An installed ROCm to build on, or `auto`.
        pub rocm: Option<String>,
        /// The least isolation that outputs may be built with.
        pub isolation: Option<Isolation>,
        /// Build for targets that a recipe does not list.
        pub allow_untested_gpu: bool,
        /// Where to look for sources first.
        pub mirrors: List<String>,
        /// Where to take built packages from. `cache push` writes to the first.
        pub caches: List<String>,
        /// The public keys, or their files, that may sign cache entries.
        pub trust: List<String>,
        /// Changes to single packages.
        #[serde(rename = "override")]
        pub overrides: BTreeMap<String, WrittenOverride>,
        /// Named environments, each of which lies over the top level.
        pub environments: BTreeMap<String, ProjectFile>,
    }
}

#[derive(Clone, Default, Deserialize, serde::Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WrittenOverride {
    /// A commit of the package's repository: an id, a short id, a tag or a branch.
    pub commit: Option<String>,
    /// The commit of `--pin`. A file has `[pins]` for this.
    #[serde(skip)]
    pub pin: Option<String>,
    /// A folder to take the source from.
    pub source: Option<PathBuf>,
    /// Patches to apply after the recipe's.
    pub patches: Vec<PathBuf>,
    /// More arguments to the configure step.
    pub flags: Vec<String>,
}

impl ProjectFile {
    pub fn profile(&self) -> ProfileFile {
        let file = self.clone();
        ProfileFile {
            summary: file.summary,
            inherits: file.inherits,
            for_rocm: file.for_rocm,
            release: file.release,
            toolchain: file.toolchain,
            gpu: file.gpu,
            fallback_gpu: file.fallback_gpu,
            max_glibcxx: file.max_glibcxx,
            easybuild_gcccore: file.easybuild_gcccore,
            versions: file.versions,
            options: file.options,
            replace: file.replace,
            pins: file.pins,
            externals: file.externals,
        }
    }
}
