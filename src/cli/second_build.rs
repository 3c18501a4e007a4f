use crate::ops::{self, Handoff, Inputs, State};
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
    let state = State::without_project(config.settings.clone());
    ops::reproduce::second_build(&Inputs::of_config(&state, config)?, &options)
}
