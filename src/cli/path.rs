use super::{
    options::OnePackage,
    output::{Output, path_line},
};
use crate::ops::{self, Context};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    package: OnePackage,
}

pub fn run(context: &Context, output: Output, args: Args) -> Result<()> {
    let report = ops::path::run(context, &args.package.request())?;
    output.report(&report, &path_line(&report.path))
}
