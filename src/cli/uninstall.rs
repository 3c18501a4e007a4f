use super::{options::Prefix, output::Output};
use crate::{
    diagnostic::event,
    ops::{self, State},
};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The packages; what only they needed goes with them
    #[arg(required = true, value_name = "PKG")]
    names: Vec<String>,
    #[command(flatten)]
    prefix: Prefix,
}

pub fn run(state: &State, output: &Output, args: Args) -> Result<()> {
    let options = ops::uninstall::Options {
        prefix: args.prefix.prefix,
        names: args.names,
    };
    let report = ops::uninstall::run(state, &options)?;
    event::status(format!(
        "uninstalled {} from {} (generation {})",
        options.names.join(", "),
        report.prefix.display(),
        report.generation
    ));
    output.report(&report, "")
}
