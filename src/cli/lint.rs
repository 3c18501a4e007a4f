use super::output::Output;
use crate::{
    diagnostic::event,
    ops::{self, Inputs},
};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The recipes [default: all recipes and profiles]
    #[arg(value_name = "PKG")]
    names: Vec<String>,
}

pub fn run(inputs: &Inputs, output: &Output, args: Args) -> Result<()> {
    let report = ops::lint::run(inputs, &args.names)?;
    output.verdict(&report, "", report.failure())?;
    event::status("nothing to fix");
    Ok(())
}
