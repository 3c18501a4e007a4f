use super::{
    options::Out,
    output::{Output, path_line},
};
use crate::{
    ops::{self, State},
    recipe::Version,
};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// An archive's URL or path, a git checkout, or debian:PACKAGE[/SUITE]
    source: String,
    /// The package's name [default: from the source]
    #[arg(long)]
    name: Option<String>,
    /// Its version [default: from the source]
    #[arg(long)]
    version: Option<Version>,
    /// One line about it
    #[arg(long, value_name = "TEXT")]
    summary: Option<String>,
    /// Its licence
    #[arg(long, value_name = "SPDX")]
    license: Option<String>,
    #[command(flatten)]
    out: Out,
}

pub fn run(state: &State, output: &Output, args: Args) -> Result<()> {
    let options = ops::new::Options {
        source: args.source,
        name: args.name,
        version: args.version,
        summary: args.summary,
        license: args.license,
        out: args.out.out,
    };
    let report = ops::new::run(state, options)?;
    output.report(&report, &path_line(&report.path))
}
