//! The variables that put an environment to use.

use super::{activated, faulty, state::State};
use crate::diagnostic::event;
use anyhow::Result;
use std::path::Path;

pub use crate::environment::activation::Activation as Report;

pub fn run(state: &State, prefix: Option<&Path>) -> Result<Report> {
    let (environment, _) = faulty::open_environment(state, prefix)?;
    let activation = environment.activation()?;
    activated::warn_of_hidden_libraries(state, &environment, &activation, None);
    activated::framework_warnings(state, &environment, &activation, None)
        .into_iter()
        .for_each(event::warn);
    Ok(activation)
}
