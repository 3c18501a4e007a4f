use super::{options::Prefix, output::Output};
use crate::ops::{self, Context};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    prefix: Prefix,
}

pub fn run(context: &Context, output: Output, args: Args) -> Result<()> {
    let report = ops::test::run(context, args.prefix.path())?;
    let mut text = String::new();
    for test in &report.tests {
        let verdict = if test.passed { "passed" } else { "FAILED" };
        text += &format!("{}{}: {verdict}\n", test.output, test.package);
    }
    output.verdict(&report, &text, report.failure())
}
