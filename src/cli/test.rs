use super::{
    options::Prefix,
    output::{self, Output},
};
use crate::{
    diagnostic::event,
    ops::{self, State},
};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    prefix: Prefix,
}

pub fn run(state: &State, output: &Output, args: Args) -> Result<()> {
    let show = |line: &str| match output.is_json {
        true => {
            event::status(line.trim_end());
            Ok(())
        }
        false => output::bytes(line),
    };
    let report = ops::test::run(state, args.prefix.path(), &show)?;
    output.verdict(&report, "", report.failure())
}
