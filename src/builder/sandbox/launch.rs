//! Makes a sandbox and runs commands in it, under the supervisor.

use super::{bubblewrap, confine, setup::SandboxSetup, variables::Variables, view::Sandbox};
use crate::{plan::Package, root::Isolation};
use anyhow::Result;
use std::{ffi::OsString, path::Path};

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
        if setup.isolation != Isolation::Namespaces {
            // No server can listen on port 0, so tools that honour a proxy download nothing.
            for name in ["http_proxy", "https_proxy", "ftp_proxy", "all_proxy"] {
                sandbox.set_variable(name, "http://127.0.0.1:0");
            }
        }
        if setup.bwrap.is_some() {
            bubblewrap::add_etc(&mut sandbox, etc)?;
            return Ok(sandbox);
        }
        sandbox.set_variable("TMPDIR", seen_at);
        sandbox.set_variable(
            "GIT_CEILING_DIRECTORIES",
            setup.layout.top.display().to_string(),
        );
        Ok(sandbox)
    }

    /// A command that has no terminal, and whose processes all end with it or with rocbuild.
    pub fn command(&self, folder: &Path, command: &[String]) -> duct::Expression {
        let start = r#"umask 022; "$@"; exit $?"#;
        self.wrapped(folder, start, command, false).stdin_null()
    }

    /// Like `command`, with the user's terminal. An empty command is a shell.
    pub fn interactive(&self, folder: &Path, command: &[String]) -> duct::Expression {
        let start =
            r#"umask 022; test $# = 0 && set -- "$(command -v bash || echo sh)"; exec "$@""#;
        self.wrapped(folder, start, command, true)
    }

    pub(super) fn wrapped(
        &self,
        folder: &Path,
        script: &str,
        command: &[String],
        is_interactive: bool,
    ) -> duct::Expression {
        let mut options = Vec::from_iter(is_interactive.then(|| "--interactive".into()));
        let (mut words, mut variables) = (Vec::new(), None);
        if let Some(bwrap) = &self.setup.bwrap {
            words.push(bwrap.into());
            words.extend(bubblewrap::args(self, folder, is_interactive));
        } else {
            options.extend(confine::options(self, folder));
            variables = Some(&self.variables);
        }
        words.extend(["/bin/sh", "-c", script, "sh"].map(OsString::from));
        words.extend(command.iter().map(OsString::from));
        confine::supervised(options, words)
            .full_env(variables.into_iter().flatten())
            .unchecked()
    }
}
