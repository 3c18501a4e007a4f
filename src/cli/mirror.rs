use super::{options::Packages, output::Output};
use crate::{
    event,
    ops::{self, Context},
};
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Args {
    /// Gather a plan's sources and the toolchain in a folder, for --mirror with --offline
    Create {
        #[command(flatten)]
        packages: Packages,
        /// The folder; an existing mirror is added to
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
}

pub fn run(context: &Context, output: Output, args: Args) -> Result<()> {
    let Args::Create { packages, out } = args;
    let options = ops::mirror::Options {
        request: packages.request(),
        out,
    };
    let report = ops::mirror::run(context, &options)?;
    let folder = options.out.display();
    event::status(format!(
        "{folder} has all {} files; use it with --mirror {folder} --offline --sources {}",
        report.files.len(),
        report.origin.name()
    ));
    output.report(&report, "")
}
