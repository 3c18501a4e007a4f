use super::{options::PackagesForConsumer, output::Output};
use crate::ops::{self, Context};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packages: PackagesForConsumer,
}

pub fn run(context: &Context, output: Output, args: Args) -> Result<()> {
    output.report(
        &ops::lock::run(context, &args.packages.request(context)?)?,
        "",
    )
}
