use super::{options::Prefix, output::Output};
use crate::{
    diagnostic::event,
    ops::{self, State},
};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Go to this generation, which may be a later one
    #[arg(long, value_name = "N")]
    to: Option<u32>,
    #[command(flatten)]
    prefix: Prefix,
}

pub fn run(state: &State, output: &Output, args: Args) -> Result<()> {
    let options = ops::rollback::Options {
        prefix: args.prefix.prefix,
        to: args.to,
    };
    let report = ops::rollback::run(state, &options)?;
    event::status(format!(
        "{} is now generation {}",
        report.prefix.display(),
        report.generation
    ));
    output.report(&report, "")
}
