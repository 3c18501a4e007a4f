//! Runs a command with an environment's variables.

use super::{activated, consumer, faulty, state::State};
use anyhow::{Context, Result};
use std::{
    convert::Infallible,
    ffi::{OsStr, OsString},
    os::unix::process::CommandExt,
    path::PathBuf,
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
    let mut activation = environment.activation()?;
    match options.consumer {
        // A consumer keeps its own copies of all that is not preloaded.
        Some(_) => activation.leave_out_libraries(&environment.prefix),
        None => {
            activated::warn_of_hidden_libraries(state, &environment, &activation, Some(program))
        }
    }
    let mut command = activated::command(state, &activation, program);
    command.args(&options.command[1..]);
    if let Some(path) = &options.consumer {
        let preloads = consumer::preloads(state, &environment, path)?;
        let mut entries: Vec<OsString> = preloads.into_iter().map(OsString::from).collect();
        entries.extend(state.machine.variable("LD_PRELOAD").cloned());
        command.env("LD_PRELOAD", entries.join(OsStr::new(":")));
    }
    Err(command.exec()).with_context(|| format!("cannot run {}", program.display()))
}
