//! Options that several verbs share.

use crate::{
    config::Settings,
    diagnostic::event,
    gpu::{GpuChoice, Target},
    recipe::Origin,
    root::Isolation,
    text::listed,
    toolchain::ToolchainKind,
};
use std::{
    collections::BTreeSet,
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

pub const GENERAL: &str = "General options";

#[derive(clap::Args)]
#[command(next_help_heading = GENERAL)]
pub struct Globals {
    /// The project file [default: the nearest rocbuild.toml]
    #[arg(long, value_name = "FILE")]
    project: Option<PathBuf>,
    /// Use no project file
    #[arg(long, conflicts_with_all = ["project", "env"])]
    no_project: bool,
    /// Use one of the project's environments
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// Where all state lives [default: $ROCBUILD_ROOT, or $XDG_DATA_HOME/rocbuild]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Lay DIR/*.toml over the built-in recipes; repeatable
    #[arg(long, value_name = "DIR")]
    recipes: Vec<PathBuf>,
    /// Lay DIR/*.toml over the built-in profiles; repeatable
    #[arg(long, value_name = "DIR")]
    profiles: Vec<PathBuf>,
    /// Use a profile; repeatable, and later ones win
    #[arg(long, value_name = "NAME|FILE")]
    profile: Vec<String>,
    /// Target ids or product names, separated by commas, semicolons or spaces; or `auto`
    #[arg(long, value_name = "LIST")]
    pub gpu: Vec<GpuChoice>,
    /// Build for a target that a recipe does not list
    #[arg(long)]
    allow_untested_gpu: bool,
    /// The compilers and build tools
    #[arg(long)]
    toolchain: Option<ToolchainKind>,
    /// The least isolation that outputs may be built with [default: any]
    #[arg(long, value_name = "LEVEL")]
    isolation: Option<Isolation>,
    /// Where sources with two origins come from [default: debian]
    #[arg(long, value_name = "ORIGIN")]
    sources: Option<Origin>,
    /// Build on an installed ROCm, with the host's tools
    #[arg(long, value_name = "auto|DIR")]
    rocm: Option<PathBuf>,
    /// Look here for sources first; repeatable
    #[arg(long, value_name = "DIR|URL")]
    mirror: Vec<String>,
    /// Take built packages from here: a folder, or an https://, oci:// or s3:// URL; repeatable
    #[arg(long, value_name = "DIR|URL")]
    cache: Vec<String>,
    /// Accept cache entries that this public key signed; repeatable
    #[arg(long, value_name = "KEY|FILE")]
    trust: Vec<String>,
    /// Take the lock file's choices, and refuse any drift from it
    #[arg(long)]
    locked: bool,
    /// The lock file; naming it implies --locked [default: rocbuild.lock]
    #[arg(long, value_name = "FILE")]
    lock_file: Option<PathBuf>,
    /// Use no network at all
    #[arg(long)]
    offline: bool,
    /// Jobs for all packages together [default: one a core, as memory allows]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Run clang untouched: no compile cache, and no parallel device passes
    #[arg(long, env = "ROCBUILD_PLAIN_CLANG", hide_env_values = true)]
    #[arg(value_parser = clap::builder::FalseyValueParser::new())]
    plain_clang: bool,
    /// Show the output of builds as it comes, on stderr
    #[arg(short, long)]
    verbose: bool,
    /// Print JSON on stdout
    #[arg(long)]
    pub json: bool,
}

impl From<Globals> for Settings {
    fn from(flags: Globals) -> Self {
        Self {
            project: flags.project,
            no_project: flags.no_project,
            environment: flags.env,
            root: flags.root,
            recipe_folders: flags.recipes,
            profile_folders: flags.profiles,
            profiles: flags.profile,
            gpu: flags.gpu.last().cloned(),
            allow_untested_gpu: flags.allow_untested_gpu,
            toolchain: flags.toolchain,
            isolation: flags.isolation,
            sources: flags.sources,
            rocm: flags.rocm,
            mirrors: flags.mirror,
            caches: flags.cache,
            trusted_keys: flags.trust,
            locked: flags.locked,
            lock_file: flags.lock_file,
            offline: flags.offline,
            jobs: flags.jobs,
            plain_clang: flags.plain_clang,
            verbose: flags.verbose,
            ..Self::default()
        }
    }
}

/// The last `--gpu` wins, as a script that overrides its own default expects.
pub fn warn_of_dropped_gpus(given: &[GpuChoice]) {
    let Some((last, earlier)) = given.split_last() else {
        return;
    };
    let kept = |target: &Target| match last {
        GpuChoice::Named(targets) => targets.iter().any(|kept| kept == target),
        GpuChoice::Auto => false,
    };
    let mut dropped = BTreeSet::new();
    for choice in earlier {
        if let GpuChoice::Named(targets) = choice {
            dropped.extend(targets.iter().filter(|target| !kept(target)));
        }
    }
    if !dropped.is_empty() {
        event::warn(
            diagnostic!(
                "only the last --gpu counts, so {} is dropped",
                listed(dropped)
            )
            .hint("to build for several, give one list with commas"),
        );
    }
}

#[derive(clap::Args)]
pub struct Prefix {
    /// The environment's path [default: environments/default in the root]
    #[arg(long, value_name = "DIR")]
    pub prefix: Option<PathBuf>,
}

impl Prefix {
    pub fn path(&self) -> Option<&Path> {
        self.prefix.as_deref()
    }
}

#[derive(clap::Args)]
pub struct Out {
    /// The folder to write the recipe to [default: the last --recipes, or the current folder]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}
