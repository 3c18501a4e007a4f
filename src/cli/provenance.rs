use super::{output, request::OnePackage};
use crate::ops::{self, Context};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    package: OnePackage,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    output::json(&ops::provenance::run(
        context,
        &args.package.request(context)?,
    )?)
}
