use super::{
    options::Prefix,
    output::{Output, path_line},
};
use crate::{
    ops::{self, Context},
    pack::{Format, Packing},
};
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// What to make
    #[arg(long, default_value = "tar")]
    format: Format,
    /// Keep the compiler, headers, static libraries and CMake files
    #[arg(long)]
    dev: bool,
    /// Where the tree is meant to be; a tarball can be moved elsewhere too
    #[arg(long, value_name = "DIR", default_value = "/opt/rocm")]
    at: PathBuf,
    #[command(flatten)]
    prefix: Prefix,
}

pub fn run(context: &Context, output: Output, args: Args) -> Result<()> {
    let packing = Packing {
        format: args.format,
        dev: args.dev,
        at: &args.at,
        out: &args.out,
    };
    let report = ops::pack::run(context, args.prefix.path(), &packing)?;
    output.report(&report, &path_line(&report.path))
}
