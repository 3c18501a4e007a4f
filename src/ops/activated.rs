//! Runs programs with an environment's variables, and says where they would miss its libraries.

use super::state::State;
use crate::{
    audit,
    diagnostic::{Diagnostic, event},
    environment::{
        Environment,
        activation::{Activation, LIBRARY_PATH},
        libraries::{self, Libraries},
    },
    files,
    host::loader::{Loader, Search},
};
use std::{ffi::OsStr, path::Path, process::Command};

/// Each of these names the Python environment that a shell has activated.
const PYTHON_VARIABLES: [&str; 2] = ["VIRTUAL_ENV", "CONDA_PREFIX"];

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

/// What the variables do to the frameworks of the program's Python environment, or else of the one
/// that the shell has activated.
pub fn framework_warnings(
    state: &State,
    environment: &Environment,
    activation: &Activation,
    program: Option<&OsStr>,
) -> Vec<Diagnostic> {
    let values = activation.values(|name| state.machine.variable(name).cloned());
    let machine = state.machine.with_variables(values);
    let path = machine.variable("PATH");
    let program = program.and_then(|name| which::which_in(name, path, ".").ok());
    let program = program.and_then(|path| std::path::absolute(path).ok());
    let of_program = program.as_deref().and_then(|program| {
        let top = program.parent()?.parent()?;
        let is_python = files::name_of(program).starts_with("python");
        (is_python || top.join("pyvenv.cfg").is_file()).then_some(top)
    });
    let of_shell = PYTHON_VARIABLES.iter().find_map(|it| machine.variable(it));
    match of_program.or(of_shell.map(Path::new)) {
        Some(python) => audit::framework_warnings(python, &environment.prefix, &machine),
        None => Vec::new(),
    }
}
