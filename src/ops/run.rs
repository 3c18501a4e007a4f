//! Runs a command with an environment's variables.

use super::{activated, faulty, preload, state::State};
use crate::diagnostic::event;
use anyhow::{Context, Result};
use std::{convert::Infallible, ffi::OsString, os::unix::process::CommandExt, path::PathBuf};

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
    let mut command = match &options.consumer {
        Some(path) => preload::command(state, &environment, path, program)?,
        None => {
            let activation = environment.activation()?;
            activated::warn_of_hidden_libraries(state, &environment, &activation, Some(program));
            activated::framework_warnings(state, &environment, &activation, Some(program))
                .into_iter()
                .for_each(event::warn);
            activated::command(state, &activation, program)
        }
    };
    command.args(&options.command[1..]);
    Err(command.exec()).with_context(|| format!("cannot run {}", program.display()))
}
