use super::output::Output;
use crate::{
    diagnostic::event,
    ops::{self, State},
};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Repair what is damaged, from the store, a --cache or source
    #[arg(long)]
    repair: bool,
}

pub fn run(state: &State, output: &Output, args: Args) -> Result<()> {
    let report = ops::verify::run(
        state,
        &ops::verify::Options {
            repair: args.repair,
        },
    )?;
    let mut text = String::new();
    for damage in &report.damage {
        for problem in &damage.problems {
            text += &format!("{}: {problem}\n", damage.path.display());
        }
    }
    output.verdict(&report, &text, report.failure())?;
    event::status("the store and all environments are intact");
    Ok(())
}
