//! Runs a command with an environment's variables.

use super::context::Context;
use anyhow::{Context as _, Result};
use std::{
    convert::Infallible,
    ffi::{OsStr, OsString},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::Command,
};

pub struct Options {
    pub prefix: Option<PathBuf>,
    /// The program, then its arguments.
    pub command: Vec<OsString>,
}

/// The command takes this process's place, so that its signals and exit status are its own.
pub fn run(context: &Context, options: &Options) -> Result<Infallible> {
    let activation = context
        .environment(options.prefix.as_deref())?
        .activation()?;
    let program = &options.command[0];
    let mut command = Command::new(program);
    command.args(&options.command[1..]).envs(&activation.vars);
    for (name, front) in &activation.paths {
        let mut entries: Vec<OsString> = front.iter().map(OsString::from).collect();
        match activation.vars.get(name) {
            Some(value) => entries.push(value.into()),
            None => entries.extend(context.machine.variable(name).cloned()),
        }
        command.env(name, entries.join(OsStr::new(":")));
    }
    Err(command.exec()).with_context(|| format!("cannot run {}", program.display()))
}
