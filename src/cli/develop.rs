use super::{output::Output, request::OnePackage};
use crate::{
    diagnostic::event,
    ops::{self, Inputs},
};
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    package: OnePackage,
    /// The checkout, which is only read
    #[arg(long, value_name = "DIR")]
    source: PathBuf,
    /// Leave out the recipe's patches and substitutions
    #[arg(long)]
    no_edits: bool,
    /// The environment's path [default: environments/develop in the root]
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
}

pub fn run(inputs: &Inputs, output: &Output, args: Args) -> Result<()> {
    let options = ops::develop::Options {
        request: inputs.request(&args.package.asked())?,
        source: args.source,
        edit: !args.no_edits,
        prefix: args.prefix,
    };
    let report = ops::develop::run(inputs, &options)?;
    event::status(format!(
        "installed this checkout of {} in {} (generation {})",
        report.package,
        report.prefix.display(),
        report.generation
    ));
    output.report(&report, "")
}
