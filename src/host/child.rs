//! Child processes that do not outlive rocbuild, however it ends.

use anyhow::{Context, Result, bail};
use rustix::{
    io::Errno,
    process::{Signal, getpid, getppid, set_parent_process_death_signal},
};
use std::{ffi::OsString, os::unix::process::CommandExt, path::Path};

/// How many lines of a failed command's standard error are shown.
const QUOTED_LINES: usize = 8;

/// A command with no standard input. It is killed when the thread that starts it ends.
pub fn command<A: Into<OsString>>(
    program: impl AsRef<Path>,
    args: impl IntoIterator<Item = A>,
) -> duct::Expression {
    interactive(program, args).stdin_null()
}

/// The same, reading the user's standard input.
pub fn interactive<A: Into<OsString>>(
    program: impl AsRef<Path>,
    args: impl IntoIterator<Item = A>,
) -> duct::Expression {
    let parent = getpid();
    let die_with_parent = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        // A parent that has died already sends no signal.
        match getppid() == Some(parent) {
            true => Ok(()),
            false => Err(Errno::SRCH.into()),
        }
    };
    // As an `OsStr`, so that duct looks a bare name up on PATH.
    duct::cmd(program.as_ref().as_os_str(), args).before_spawn(move |command| {
        // SAFETY: the hook makes two system calls and does not allocate.
        unsafe { command.pre_exec(die_with_parent) };
        Ok(())
    })
}

/// Runs `command` and returns its standard output; a failure quotes the end of its errors.
pub fn output(name: &str, command: &duct::Expression) -> Result<String> {
    let captured = command.stdout_capture().stderr_capture().unchecked();
    let output = captured
        .run()
        .with_context(|| format!("cannot run {name}"))?;
    if !output.status.success() {
        let errors = String::from_utf8_lossy(&output.stderr);
        let lines: Vec<&str> = errors.trim().lines().collect();
        let last = lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n");
        bail!("{name} failed ({}): {last}", output.status);
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
