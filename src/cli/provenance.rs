use super::{output, request::OnePackage};
use crate::ops::{self, Inputs};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    package: OnePackage,
}

pub fn run(inputs: &Inputs, args: Args) -> Result<()> {
    output::json(&ops::provenance::run(
        inputs,
        &inputs.request(&args.package.asked())?,
    )?)
}
