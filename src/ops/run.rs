//! Runs a command with an environment's variables.

use super::{consumer, faulty, state::State};
use crate::environment::Environment;
use anyhow::{Context, Result};
use std::{
    convert::Infallible,
    ffi::{OsStr, OsString},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::Command,
};

pub struct Options {
    pub prefix: Option<PathBuf>,
    /// What is to load this environment's libraries in place of its own.
    pub consumer: Option<PathBuf>,
    /// The program, then its arguments.
    pub command: Vec<OsString>,
}

/// The command takes this process's place, so that its signals and exit status are its own.
pub fn run(state: &State, options: &Options) -> Result<Infallible> {
    let (environment, _) = faulty::open_environment(state, options.prefix.as_deref())?;
    let program = &options.command[0];
    let mut command = activated(state, &environment, program)?;
    command.args(&options.command[1..]);
    if let Some(path) = &options.consumer {
        let preloads = consumer::preloads(state, &environment, path)?;
        let mut entries: Vec<OsString> = preloads.into_iter().map(OsString::from).collect();
        entries.extend(state.machine.variable("LD_PRELOAD").cloned());
        command.env("LD_PRELOAD", entries.join(OsStr::new(":")));
    }
    Err(command.exec()).with_context(|| format!("cannot run {}", program.display()))
}

/// A command that will have the environment's variables.
pub(super) fn activated(
    state: &State,
    environment: &Environment,
    program: &OsStr,
) -> Result<Command> {
    let activation = environment.activation()?;
    let mut command = Command::new(program);
    command.envs(&activation.vars);
    for (name, front) in &activation.paths {
        let mut entries: Vec<OsString> = front.iter().map(OsString::from).collect();
        match activation.vars.get(name) {
            Some(value) => entries.push(value.into()),
            None => entries.extend(state.machine.variable(name).cloned()),
        }
        command.env(name, entries.join(OsStr::new(":")));
    }
    Ok(command)
}
