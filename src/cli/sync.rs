use super::{install::Building, output::Output};
use crate::ops::{self, State};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The environments [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    #[command(flatten)]
    building: Building,
}

pub fn run(state: &State, output: &Output, args: Args) -> Result<()> {
    let options = ops::sync::Options {
        names: args.names,
        executor: args.building.executor(None),
    };
    output.report(&ops::sync::run(state, &options)?, "")
}
