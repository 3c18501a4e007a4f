//! Deletes what no environment needs.

use super::state::State;
use crate::environment::gc;
use anyhow::Result;

pub use gc::{Collected as Report, Policy as Options};

pub fn run(state: &State, options: &Options) -> Result<Report> {
    gc::collect(state.root()?, options)
}
