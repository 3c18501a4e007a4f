use crate::{
    config::Settings,
    digest::key::InputKey,
    ops::{self, Handoff, Inputs, State},
};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The input key of the package to build
    #[arg(long)]
    key: InputKey,
}

/// The configuration comes on standard input. `settings` adds the job's own number of CPUs.
pub fn run(settings: Settings, args: Args) -> Result<()> {
    let Handoff {
        mut config,
        request,
    } = Handoff::read(std::io::stdin().lock())?;
    config.settings = config.settings.overlay(settings);
    let state = State::without_project(config.settings.clone());
    ops::slurm_job::run(&Inputs::of_config(&state, config)?, &request, args.key)
}
