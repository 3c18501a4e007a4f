use super::{each, output::Output, request::PackagesForConsumer};
use crate::ops::{self, State};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packages: PackagesForConsumer,
}

pub fn run(state: &State, output: &Output, args: Args) -> Result<()> {
    let asked = args.packages.asked();
    let states = each::states(state, !asked.packages.is_empty())?;
    each::show(output, &states, ops::lock::run(&states, &asked)?, None)
}
