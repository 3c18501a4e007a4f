//! The variables that put an environment to use.

use super::context::Context;
use anyhow::Result;
use std::path::Path;

pub use crate::environment::generation::Activation as Report;

pub fn run(context: &Context, prefix: Option<&Path>) -> Result<Report> {
    context.environment(prefix)?.activation()
}
