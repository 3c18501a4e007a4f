//! One layer of general options.

use crate::{gpu::GpuChoice, recipe::Origin, root::Isolation, toolchain::ToolchainKind};
use serde::{Deserialize, Serialize};
use std::{num::NonZeroUsize, path::PathBuf};

/// What is absent or empty here is left to a lower layer.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Settings {
    pub project: Option<PathBuf>,
    pub no_project: bool,
    /// The name of one of the project's environments.
    pub environment: Option<String>,
    pub root: Option<PathBuf>,
    /// The environment's path, for verbs that are given none.
    pub prefix: Option<PathBuf>,
    pub recipe_folders: Vec<PathBuf>,
    pub profile_folders: Vec<PathBuf>,
    /// Names or paths of profiles; later ones win.
    pub profiles: Vec<String>,
    pub gpu: Option<GpuChoice>,
    pub allow_untested_gpu: bool,
    pub toolchain: Option<ToolchainKind>,
    /// The least isolation that outputs may be built with.
    pub isolation: Option<Isolation>,
    pub sources: Option<Origin>,
    /// The folder of an installed ROCm, or `auto`.
    pub rocm: Option<PathBuf>,
    pub mirrors: Vec<String>,
    pub caches: Vec<String>,
    /// The keys of `--trust`. The root goes on trusting what they signed.
    pub trusted_keys: Vec<String>,
    /// The keys that only this project trusts.
    pub project_keys: Vec<String>,
    pub locked: bool,
    pub lock_file: Option<PathBuf>,
    pub offline: bool,
    pub jobs: Option<NonZeroUsize>,
    /// Whether builds run clang with no interception. It changes no output, so it is in no key.
    pub plain_clang: bool,
    /// Whether the output of builds is shown as it comes.
    pub verbose: bool,
}

impl Settings {
    /// These settings with `upper` on top: its values win, and its lists come last.
    pub fn overlay(self, upper: Self) -> Self {
        Self {
            project: upper.project.or(self.project),
            no_project: self.no_project || upper.no_project,
            environment: upper.environment.or(self.environment),
            root: upper.root.or(self.root),
            prefix: upper.prefix.or(self.prefix),
            project_keys: [self.project_keys, upper.project_keys].concat(),
            recipe_folders: [self.recipe_folders, upper.recipe_folders].concat(),
            profile_folders: [self.profile_folders, upper.profile_folders].concat(),
            profiles: [self.profiles, upper.profiles].concat(),
            gpu: upper.gpu.or(self.gpu),
            allow_untested_gpu: self.allow_untested_gpu || upper.allow_untested_gpu,
            toolchain: upper.toolchain.or(self.toolchain),
            isolation: upper.isolation.or(self.isolation),
            sources: upper.sources.or(self.sources),
            rocm: upper.rocm.or(self.rocm),
            mirrors: [self.mirrors, upper.mirrors].concat(),
            caches: [self.caches, upper.caches].concat(),
            trusted_keys: [self.trusted_keys, upper.trusted_keys].concat(),
            locked: self.locked || upper.locked,
            lock_file: upper.lock_file.or(self.lock_file),
            offline: self.offline || upper.offline,
            jobs: upper.jobs.or(self.jobs),
            plain_clang: self.plain_clang || upper.plain_clang,
            verbose: self.verbose || upper.verbose,
        }
    }
}
