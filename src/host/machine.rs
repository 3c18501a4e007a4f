//! The one place that reads the process's environment.

use super::own_environments::{EARLIER, OWN_MODULES, is_in_generation};
use crate::{diagnostic::Diagnose, text};
use anyhow::Result;
use std::{
    collections::HashMap,
    env::{join_paths, split_paths},
    ffi::OsString,
    path::PathBuf,
};

#[derive(Clone)]
#[cfg_attr(test, derive(Default))]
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

    /// The machine as a child process sees it that gets these variables too.
    pub fn with_variables(&self, variables: impl IntoIterator<Item = (String, OsString)>) -> Self {
        let mut machine = self.clone();
        for (name, value) in variables {
            machine.variables.insert(name.into(), value);
        }
        machine
    }

    /// The machine as it would be with none of rocbuild's environments activated and none of its
    /// modules loaded. Using an environment must not change what is planned.
    pub fn without_own_environments(&self) -> Self {
        let entries = |name: &str| self.variable(name).into_iter().flat_map(split_paths);
        let mut machine = self.clone();
        let mut set = |name: &str, entries: Vec<PathBuf>| {
            let list = join_paths(entries).expect("the entries were split at each colon");
            machine.variables.insert(name.into(), list);
        };
        let is_outside = |path: &PathBuf| !is_in_generation(path);
        for name in ["PATH", "LD_LIBRARY_PATH"] {
            set(name, entries(name).filter(is_outside).collect());
        }
        let earlier = format!("{EARLIER}ROCM_PATH");
        let rocm = entries("ROCM_PATH")
            .chain(entries(&earlier))
            .find(is_outside);
        set("ROCM_PATH", Vec::from_iter(rocm));
        let is_foreign = |module: &PathBuf| entries(OWN_MODULES).all(|own| own != *module);
        set(
            "LOADEDMODULES",
            entries("LOADEDMODULES").filter(is_foreign).collect(),
        );
        machine
    }

    /// How this process was started, without the passwords of URLs.
    pub fn command_line(&self) -> String {
        let words = std::env::args_os()
            .skip(1)
            .map(|word| text::shell_word(word.as_ref()));
        let line = format!("rocbuild {}", Vec::from_iter(words).join(" "));
        text::without_passwords(&line).into_owned()
    }

    pub fn sysfs(&self) -> PathBuf {
        self.variable("ROCBUILD_SYSFS")
            .map_or_else(|| "/sys".into(), PathBuf::from)
    }

    pub fn default_root(&self) -> Result<PathBuf> {
        let folder = |name| self.variable(name).map(PathBuf::from);
        if let Some(root) = folder("ROCBUILD_ROOT") {
            return Ok(root);
        }
        if let Some(data) = folder("XDG_DATA_HOME").filter(|path| path.is_absolute()) {
            return Ok(data.join("rocbuild"));
        }
        let home = folder("HOME").or_diagnose(|| {
            diagnostic!("HOME is not set, so there is no default root").hint("pass --root DIR")
        })?;
        Ok(home.join(".local/share/rocbuild"))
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

    /// WSL passes GPUs through a device of its own, in place of the amdgpu driver.
    pub fn has_wsl_gpu(&self) -> bool {
        self.sysfs().join("class/misc/dxg").exists()
    }

    pub fn cores(&self) -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }
}
