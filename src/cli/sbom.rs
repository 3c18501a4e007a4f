use super::{options::Packages, output};
use crate::ops::{self, Context};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packages: Packages,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    output::json(&ops::sbom::run(context, &args.packages.request())?)
}
