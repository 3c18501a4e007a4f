use super::{
    options::Prefix,
    output::{Output, table},
};
use crate::ops::{self, Inputs, doctor::Level};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    prefix: Prefix,
}

pub fn run(inputs: &Inputs, output: &Output, args: Args) -> Result<()> {
    let mut report = ops::doctor::run(inputs, args.prefix.path())?;
    for remedy in report
        .findings
        .iter_mut()
        .flat_map(|finding| &mut finding.remedies)
    {
        output.invocation.complete(remedy);
    }
    let mut rows = Vec::new();
    for finding in &report.findings {
        let level = match finding.level {
            Level::Ok => "ok",
            Level::Warning => "warning",
            Level::Problem => "problem",
        };
        rows.push([
            level.into(),
            finding.subject.clone(),
            finding.detail.clone(),
        ]);
        for remedy in &finding.remedies {
            rows.push([String::new(), String::new(), format!("hint: {remedy}")]);
        }
    }
    output.verdict(&report, &table(rows), report.failure())
}
