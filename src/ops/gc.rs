//! Deletes what no environment needs.

use super::context::Context;
use crate::environment::gc;
use anyhow::Result;

pub use gc::{Collected as Report, Policy as Options};

pub fn run(context: &Context, options: &Options) -> Result<Report> {
    gc::collect(context.root()?, options)
}
