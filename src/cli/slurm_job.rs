use crate::{
    config::Settings,
    key::InputKey,
    ops::{self, Context, Handoff},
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
    ops::slurm_job::run(&Context::from_config(config)?, &request, args.key)
}
