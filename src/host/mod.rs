//! What this machine has. This is the one place that reads the process's environment.

pub mod gpu;
pub mod loader;
pub mod memory;
pub mod processes;
pub mod rocm;

use crate::digest::Digest;
use anyhow::{Context, Result};
use std::{
    collections::HashMap,
    ffi::OsString,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

/// What one compiler may take; the largest in the baseline stack takes 1.5 GB.
pub const MEMORY_PER_JOB: u64 = 2 << 30;

/// Where a prefix may keep its libraries.
pub const LIBRARY_FOLDERS: [&str; 3] = ["lib", "lib64", "lib/x86_64-linux-gnu"];

pub struct Machine {
    variables: HashMap<OsString, OsString>,
}

impl Machine {
    pub fn current() -> Self {
        Self {
            variables: std::env::vars_os().collect(),
        }
    }

    /// An empty variable counts as unset.
    pub fn variable(&self, name: &str) -> Option<&OsString> {
        self.variables
            .get(&OsString::from(name))
            .filter(|value| !value.is_empty())
    }

    pub fn sysfs(&self) -> PathBuf {
        self.variable("ROCBUILD_SYSFS")
            .map_or_else(|| "/sys".into(), PathBuf::from)
    }

    pub fn default_root(&self) -> Result<PathBuf> {
        let folder = |name| self.variable(name).map(PathBuf::from);
        let data = folder("XDG_DATA_HOME").filter(|path| path.is_absolute());
        let data = data.or_else(|| Some(folder("HOME")?.join(".local/share")));
        let root = folder("ROCBUILD_ROOT").or_else(|| Some(data?.join("rocbuild")));
        root.context("HOME is not set, so there is no default root\nhint: pass --root DIR")
    }

    pub fn program(&self, name: &str) -> Option<PathBuf> {
        which::which_in_global(name, self.variable("PATH"))
            .ok()?
            .next()
    }

    /// Whether jobs are submitted here to run on other machines, whose GPUs are unknown.
    pub fn is_slurm_login_node(&self) -> bool {
        // `salloc` sets a job id on the login node; only slurmd names the node.
        self.variable("SLURMD_NODENAME").is_none() && self.program("sbatch").is_some()
    }

    pub fn cores(&self) -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }

    /// A job for each core, as far as the memory allows.
    pub fn default_jobs(&self) -> usize {
        let fitting = memory::limit(self).map(|limit| (limit.bytes / MEMORY_PER_JOB) as usize);
        self.cores().min(fitting.unwrap_or(usize::MAX)).max(1)
    }
}

/// A digest that changes when any of these files is replaced. It reads none of them.
pub fn fingerprint(paths: impl IntoIterator<Item = PathBuf>) -> Digest {
    let describe = |path: PathBuf| {
        let real = path.canonicalize().ok()?;
        let metadata = real.metadata().ok().filter(|metadata| metadata.is_file())?;
        let text = |path: &Path| path.display().to_string();
        Some((
            text(&path),
            text(&real),
            metadata.len(),
            metadata.mtime(),
            metadata.mtime_nsec(),
        ))
    };
    Digest::of_value(&paths.into_iter().filter_map(describe).collect::<Vec<_>>())
}
