//! Makes a sandbox and runs commands in it, with bubblewrap or else under the supervisor.

use super::{bubblewrap, confine, setup::SandboxSetup, variables::Variables, view::Sandbox};
use crate::{host::child, plan::Package, root::Isolation};
use anyhow::Result;
use std::{
    ffi::OsString,
    io::{PipeReader, PipeWriter},
    path::Path,
    sync::OnceLock,
};

/// bubblewrap asks to die with its parent only some time after it starts. So process 1 of the sandbox
/// also waits for the end of its input, and then kills all that is in its namespace.
const IN_NAMESPACE: &str = r#"exec 3<&0 < /dev/null
if [ $$ = 1 ]; then { read -r _ <&3; while :; do kill -s KILL -- -1; done; } > /dev/null 2>&1 & fi
umask 022; "$@" 3<&-; exit $?"#;

const SUPERVISED: &str = r#"umask 022; "$@" < /dev/null; exit $?"#;

/// A pipe that nothing is written to, and that ends when this process does.
fn lifeline() -> Result<PipeReader> {
    static PIPE: OnceLock<(PipeReader, PipeWriter)> = OnceLock::new();
    if PIPE.get().is_none() {
        let _ = PIPE.set(std::io::pipe()?);
    }
    Ok(PIPE.get().expect("set above").0.try_clone()?)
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
    pub fn command(&self, folder: &Path, command: &[String]) -> Result<duct::Expression> {
        let script = if self.setup.bwrap.is_some() {
            IN_NAMESPACE
        } else {
            SUPERVISED
        };
        Ok(self
            .wrapped(folder, script, command, false)
            .stdin_file(lifeline()?))
    }

    /// Like `command`, with the user's terminal. An empty command is a shell.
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
