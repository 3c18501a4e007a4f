use super::{
    each::{self, Shown},
    output::Output,
    request::Packages,
};
use crate::{
    diagnostic::event,
    ops::{self, Inputs, State},
};
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Args {
    /// Gather a plan's sources and the toolchain in a folder, for --mirror with --offline
    Create {
        #[command(flatten)]
        packages: Packages,
        /// The folder; an existing mirror is added to [default: the project's]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
}

pub fn run(state: &State, output: &Output, args: Args) -> Result<()> {
    let Args::Create { packages, out } = args;
    each::environment(state, output, packages.are_named(), |state| {
        let inputs = Inputs::open(state)?;
        let options = ops::mirror::Options {
            request: inputs.request(&packages.asked())?,
            out: out.clone(),
        };
        let report = ops::mirror::run(&inputs, &options)?;
        let folder = report.folder.display();
        event::status(format!(
            "{folder} has all {} files; use it with --mirror {folder} --offline --sources {}",
            report.files.len(),
            report.origin.name()
        ));
        Ok(Shown::new(report, ""))
    })
}
