use super::{options::Packages, output::Output};
use crate::ops::{self, Context};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packages: Packages,
}

pub fn run(context: &Context, output: Output, args: Args) -> Result<()> {
    output.report(&ops::lock::run(context, &args.packages.request())?, "")
}
