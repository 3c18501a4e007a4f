//! Runs programs with an environment's variables, and says where they would miss its libraries.

use super::state::State;
use crate::{
    diagnostic::{Diagnostic, event},
    environment::{
        Environment,
        activation::{Activation, LIBRARY_PATH},
        libraries::{self, Libraries},
    },
    host::loader::{Loader, Search},
};
use std::{ffi::OsStr, process::Command};

pub fn command(state: &State, activation: &Activation, program: &OsStr) -> Command {
    let mut command = Command::new(program);
    command.envs(activation.values(|name| state.machine.variable(name).cloned()));
    command
}

/// What still hides the environment's libraries once the variables are set.
pub fn hidden_libraries(
    state: &State,
    environment: &Environment,
    activation: &Activation,
    program: Option<&OsStr>,
) -> Vec<Diagnostic> {
    let machine = &state.machine;
    let values = activation.values(|name| machine.variable(name).cloned());
    let program = program.and_then(|name| which::which_in(name, values.get("PATH"), ".").ok());
    // Reading the environment's files takes time, and a job may start thousands of processes.
    if machine.variable(LIBRARY_PATH).is_none()
        && machine.variable("LD_PRELOAD").is_none()
        && !program.as_deref().is_some_and(libraries::has_rpath)
    {
        return Vec::new();
    }
    let mut search = Search::new(machine, Loader::of_host());
    if let Some(list) = values.get(LIBRARY_PATH) {
        search.library_path = list.to_string_lossy().into_owned();
    }
    Libraries::of(&environment.prefix, &search).hidden(&search, program.as_deref())
}

pub fn warn_of_hidden_libraries(
    state: &State,
    environment: &Environment,
    activation: &Activation,
    program: Option<&OsStr>,
) {
    for warning in hidden_libraries(state, environment, activation, program) {
        event::warn(warning);
    }
}
