//! Options that several verbs share.

use super::Session;
use crate::{
    environment::Environment,
    gpu::GpuChoice,
    plan::{
        Request,
        request::{OptionSetting, Pin, Spec},
    },
    recipe::Origin,
    store::manifest::Isolation,
    toolchain::ToolchainKind,
};
use anyhow::Result;
use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// Where all state lives [default: $ROCBUILD_ROOT, or $XDG_DATA_HOME/rocbuild]
    #[arg(long, value_name = "DIR")]
    pub root: Option<PathBuf>,
    /// Lay DIR/*.toml over the built-in recipes; repeatable
    #[arg(long, value_name = "DIR")]
    pub recipes: Vec<PathBuf>,
    /// Lay DIR/*.toml over the built-in profiles; repeatable
    #[arg(long, value_name = "DIR")]
    pub profiles: Vec<PathBuf>,
    /// Use a profile; repeatable, and later ones win
    #[arg(long, value_name = "NAME|FILE")]
    pub profile: Vec<String>,
    /// Target ids or product names, separated by commas or semicolons; or `auto`
    #[arg(long, value_name = "LIST")]
    pub gpu: Option<GpuChoice>,
    /// The compilers and build tools
    #[arg(long)]
    pub toolchain: Option<ToolchainKind>,
    /// The least isolation that outputs may be built with [default: any]
    #[arg(long, value_name = "LEVEL")]
    pub isolation: Option<Isolation>,
    /// Where sources with two origins come from
    #[arg(long, value_name = "ORIGIN")]
    pub sources: Option<Origin>,
    /// Build on an installed ROCm, with the host's tools
    #[arg(long, value_name = "auto|DIR")]
    pub rocm: Option<PathBuf>,
    /// Look here for sources first; repeatable
    #[arg(long, value_name = "DIR|URL")]
    pub mirror: Vec<String>,
    /// Take built packages from here: a folder, or an https:// or s3:// URL; repeatable
    #[arg(long, value_name = "DIR|URL")]
    pub cache: Vec<String>,
    /// Accept cache entries that this public key signed; repeatable
    #[arg(long, value_name = "KEY|FILE")]
    pub trust: Vec<String>,
    /// Take the lock file's choices, and refuse any drift from it
    #[arg(long)]
    pub locked: bool,
    /// The lock file; naming it implies --locked [default: rocbuild.lock]
    #[arg(long, value_name = "FILE")]
    pub lock_file: Option<PathBuf>,
    /// Use no network at all
    #[arg(long)]
    pub offline: bool,
    /// Jobs for all packages together [default: one a core, as memory allows]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Print JSON on stdout
    #[arg(long)]
    pub json: bool,
}

impl Globals {
    pub fn lock_path(&self) -> &Path {
        self.lock_file
            .as_deref()
            .unwrap_or("rocbuild.lock".as_ref())
    }

    /// These options, followed on the command line by `later`.
    pub fn then(self, later: Self) -> Self {
        Self {
            root: later.root.or(self.root),
            recipes: [self.recipes, later.recipes].concat(),
            profiles: [self.profiles, later.profiles].concat(),
            profile: [self.profile, later.profile].concat(),
            gpu: later.gpu.or(self.gpu),
            toolchain: later.toolchain.or(self.toolchain),
            isolation: later.isolation.or(self.isolation),
            sources: later.sources.or(self.sources),
            rocm: later.rocm.or(self.rocm),
            mirror: [self.mirror, later.mirror].concat(),
            cache: [self.cache, later.cache].concat(),
            trust: [self.trust, later.trust].concat(),
            locked: self.locked || later.locked,
            lock_file: later.lock_file.or(self.lock_file),
            offline: self.offline || later.offline,
            jobs: later.jobs.or(self.jobs),
            json: self.json || later.json,
        }
    }
}

#[derive(clap::Args)]
pub struct Settings {
    /// Set an option of a package, such as rccl.tests=true; repeatable
    #[arg(short, long, value_name = "PKG.NAME=VALUE")]
    option: Vec<OptionSetting>,
    /// Give the commit for a source that names only a branch; repeatable
    #[arg(long, value_name = "PKG=COMMIT")]
    pin: Vec<Pin>,
}

impl Settings {
    fn request(&self, packages: Vec<Spec>) -> Request {
        Request {
            packages,
            options: self.option.clone(),
            pins: self.pin.clone(),
            ecosystem: None,
        }
    }
}

#[derive(clap::Args)]
pub struct Packages {
    #[arg(required = true, value_name = "PKG[@VERSION]", help = "The packages")]
    packages: Vec<Spec>,
    #[command(flatten)]
    settings: Settings,
}

impl Packages {
    pub fn request(&self) -> Request {
        self.settings.request(self.packages.clone())
    }
}

#[derive(clap::Args)]
pub struct OnePackage {
    #[arg(value_name = "PKG[@VERSION]", help = "The package")]
    package: Spec,
    #[command(flatten)]
    settings: Settings,
}

impl OnePackage {
    pub fn request(&self) -> Request {
        self.settings.request(vec![self.package.clone()])
    }
}

#[derive(clap::Args)]
pub struct Prefix {
    /// The environment's path [default: environments/default in the root]
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
}

impl Prefix {
    pub fn environment(&self, session: &Session) -> Result<Environment> {
        Environment::at(session.root()?, self.prefix.as_deref())
    }
}

#[derive(clap::Args)]
pub struct Out {
    /// The folder to write the recipe to [default: the last --recipes, or the current folder]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Out {
    pub fn is_default(&self) -> bool {
        self.out.is_none()
    }

    pub fn recipe_path(&self, session: &Session, name: &str) -> PathBuf {
        let folder = self.out.as_ref().or(session.options.recipes.last());
        folder
            .cloned()
            .unwrap_or(".".into())
            .join(format!("{name}.toml"))
    }
}
