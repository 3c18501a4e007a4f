//! What one build may see and change, whichever way the host enforces that.

use crate::builder::{
    sandbox::bubblewrap, sandbox::confine, sandbox::setup::SandboxSetup,
    sandbox::variables::Variables,
};
use crate::{child, plan::Package};
use anyhow::Result;
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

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
    /// A sandbox with the toolchain, and `tmp` as its home and for its temporary files.
    pub fn new(
        setup: &'a SandboxSetup,
        package: &'a Package,
        etc: &Path,
        tmp: &Path,
    ) -> Result<Self> {
        let mut sandbox = Self {
            setup,
            package,
            mounts: Vec::new(),
            variables: Variables::new(),
        };
        let seen_at = sandbox.share(tmp, Path::new("/tmp"));
        sandbox.variables.insert("HOME".into(), seen_at.clone());
        if setup.bwrap.is_some() {
            bubblewrap::add_etc(&mut sandbox, etc)?;
            return Ok(sandbox);
        }
        // No server can listen on port 0, so tools that honour a proxy download nothing.
        let proxies = ["http_proxy", "https_proxy", "ftp_proxy", "all_proxy"];
        let proxies = proxies.map(|name| (name, "http://127.0.0.1:0".to_owned()));
        let ceiling = setup.layout.top.display().to_string();
        let folders = [("TMPDIR", seen_at), ("GIT_CEILING_DIRECTORIES", ceiling)];
        let all = proxies.into_iter().chain(folders);
        sandbox
            .variables
            .extend(all.map(|(name, value)| (name.to_owned(), value)));
        Ok(sandbox)
    }

    pub fn show(&mut self, real: &Path, seen_at: &Path) {
        self.mount(real, seen_at, false);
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
            "an external in {} would hide the pinned toolchain\nhint: use `--toolchain host`",
            prefix.display()
        );
        if !in_host_usr {
            self.show(prefix, prefix);
        }
        Ok(())
    }

    pub fn set(&mut self, variables: &Variables) {
        self.variables.extend(variables.clone());
    }

    /// A command that has no terminal, and whose processes all end with it.
    pub fn command(&self, folder: &Path, command: &[String]) -> duct::Expression {
        self.wrapped(folder, r#"umask 022; "$@"; exit $?"#, command, false)
            .stdin_null()
    }

    /// The same with the user's terminal. An empty command is a shell.
    pub fn interactive(&self, folder: &Path, command: &[String]) -> duct::Expression {
        let start =
            r#"umask 022; test $# = 0 && set -- "$(command -v bash || echo sh)"; exec "$@""#;
        self.wrapped(folder, start, command, true)
    }

    fn wrapped(
        &self,
        folder: &Path,
        script: &str,
        command: &[String],
        is_interactive: bool,
    ) -> duct::Expression {
        let (program, args, variables) = match &self.setup.bwrap {
            Some(bwrap) => (
                &**bwrap,
                bubblewrap::args(self, folder, is_interactive),
                None,
            ),
            // This path leads to the running binary even if an upgrade has replaced its file.
            None => {
                let args = confine::args(self, folder, is_interactive);
                (Path::new("/proc/self/exe"), args, Some(&self.variables))
            }
        };
        let shell = ["/bin/sh", "-c", script, "sh"].map(OsString::from);
        let args = args
            .into_iter()
            .chain(shell)
            .chain(command.iter().map(OsString::from));
        child::interactive(program, args)
            .full_env(variables.into_iter().flatten())
            .unchecked()
    }
}
