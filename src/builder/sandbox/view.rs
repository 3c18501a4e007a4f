//! What one build may see and change, whichever way the host enforces that.

use super::{setup::SandboxSetup, variables::Variables};
use crate::plan::Package;
use anyhow::Result;
use std::path::{Path, PathBuf};

pub struct Sandbox<'a> {
    pub setup: &'a SandboxSetup<'a>,
    pub package: &'a Package,
    pub mounts: Vec<Mount>,
    pub variables: Variables,
}

pub struct Mount {
    pub real: PathBuf,
    /// Without namespaces this is `real`.
    pub seen_at: PathBuf,
    pub writable: bool,
}

impl<'a> Sandbox<'a> {
    /// Lets the build read `real`, and returns the path that it has there.
    pub fn show(&mut self, real: &Path, seen_at: &Path) -> String {
        self.mount(real, seen_at, false)
    }

    /// Lets the build write to `real`, and returns the path that it has there.
    pub fn share(&mut self, real: &Path, seen_at: &Path) -> String {
        self.mount(real, seen_at, true)
    }

    fn mount(&mut self, real: &Path, seen_at: &Path, writable: bool) -> String {
        let seen_at = if self.setup.bwrap.is_some() {
            seen_at
        } else {
            real
        };
        self.mounts.push(Mount {
            real: real.into(),
            seen_at: seen_at.into(),
            writable,
        });
        seen_at.display().to_string()
    }

    pub fn show_external(&mut self, prefix: &Path) -> Result<()> {
        let in_host_usr = self.setup.pinned_folder.is_none() && prefix.starts_with("/usr");
        anyhow::ensure!(
            in_host_usr || !Path::new("/usr").starts_with(prefix),
            diagnostic!(
                "an external in {} would hide the pinned toolchain",
                prefix.display()
            )
            .hint("use `--toolchain host`")
        );
        if !in_host_usr {
            self.show(prefix, prefix);
        }
        Ok(())
    }

    pub fn set(&mut self, variables: &Variables) {
        self.variables.extend(variables.clone());
    }

    pub fn set_variable(&mut self, name: &str, value: impl Into<String>) {
        self.variables.insert(name.to_owned(), value.into());
    }
}
