use super::{
    output::{Output, path_line},
    request::OnePackage,
};
use crate::ops::{self, Context};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    package: OnePackage,
}

pub fn run(context: &Context, output: Output, args: Args) -> Result<()> {
    let report = ops::path::run(context, &args.package.request(context)?)?;
    output.report(&report, &path_line(&report.path))
}
