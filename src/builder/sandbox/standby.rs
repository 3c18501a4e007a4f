//! A sandbox that is made ahead of its command, so that it can be made while another step runs.

use super::view::Sandbox;
use anyhow::Result;
use std::{
    fs::File,
    io::{Read, Write},
    os::unix::net::UnixStream,
    path::Path,
};

/// Waits for a line and answers it, or ends if the socket closes first. It enters the folder `$1` only
/// then, since the step before may replace that folder.
const SCRIPT: &str = r#"read -r _ || exit; echo >&0; exec < /dev/null
cd -P "$1" || exit; PWD=$1; unset OLDPWD; shift; umask 022; "$@"; exit $?"#;

/// Dropping it before `start` ends the sandbox, and the command never runs.
pub struct Standby {
    handle: duct::Handle,
    gate: Option<UnixStream>,
}

impl Standby {
    /// The command is run as by `Sandbox::command`, and prints to `output`.
    pub fn new(sandbox: &Sandbox, folder: &Path, command: &[String], output: File) -> Result<Self> {
        let (input, gate) = UnixStream::pair()?;
        let words = [&[folder.display().to_string()], command].concat();
        let waiting = sandbox.wrapped(Path::new("/"), SCRIPT, &words, false);
        let waiting = waiting.stdin_file(input).stderr_to_stdout();
        Ok(Self {
            handle: waiting.stdout_file(output).start()?,
            gate: Some(gate),
        })
    }

    pub fn is_alive(&self) -> bool {
        matches!(self.handle.try_wait(), Ok(None))
    }

    /// Returns once the sandbox exists, so that the next one cannot take its room under the host's limits.
    pub fn start(&mut self) -> &duct::Handle {
        if let Some(mut gate) = self.gate.take() {
            // These fail only if the sandbox has ended, and then its status says so.
            let _ = gate
                .write_all(b"\n")
                .and_then(|()| gate.read_exact(&mut [0]));
        }
        &self.handle
    }
}

impl Drop for Standby {
    fn drop(&mut self) {
        if let Some(gate) = self.gate.take() {
            drop(gate);
            let _ = self.handle.wait();
        }
    }
}
