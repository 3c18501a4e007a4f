use super::{
    output::{Output, path_line},
    request::OnePackage,
};
use crate::ops::{self, Inputs};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    package: OnePackage,
}

pub fn run(inputs: &Inputs, output: &Output, args: Args) -> Result<()> {
    let report = ops::path::run(inputs, &inputs.request(&args.package.asked())?)?;
    output.report(&report, &path_line(&report.path))
}
