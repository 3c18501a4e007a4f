use crate::ops::{self, Context, Handoff};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Build all the dependencies too
    #[arg(long)]
    deps: bool,
}

pub fn run(args: Args) -> Result<()> {
    let Handoff { config, request } = Handoff::read(std::io::stdin().lock())?;
    let options = ops::reproduce::Options {
        request,
        dependencies: args.deps,
    };
    ops::reproduce::second_build(&Context::from_config(config)?, &options)
}
