use super::output::Output;
use crate::{
    diagnostic::event,
    ops::{self, State},
};
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A lock file, a prefix, or PREFIX@N for a generation; @N alone means the default environment
    #[arg(value_name = "A")]
    old: PathBuf,
    /// The same, to compare it with
    #[arg(value_name = "B")]
    new: PathBuf,
}

pub fn run(state: &State, output: &Output, args: Args) -> Result<()> {
    let report = ops::diff::run(state, &args.old, &args.new)?;
    if report.changes.is_empty() {
        event::status("nothing differs");
    }
    let text: String = report
        .changes
        .iter()
        .map(|change| format!("{change}\n"))
        .collect();
    output.report(&report, &text)
}
