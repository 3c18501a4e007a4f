//! The variables that put an environment to use.

use super::{faulty, state::State};
use anyhow::Result;
use std::path::Path;

pub use crate::environment::generation::Activation as Report;

pub fn run(state: &State, prefix: Option<&Path>) -> Result<Report> {
    faulty::open_environment(state, prefix)?.0.activation()
}
