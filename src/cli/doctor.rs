use super::output::{Output, table};
use crate::ops::{self, Context, doctor::Level};
use anyhow::Result;

pub fn run(context: &Context, output: Output) -> Result<()> {
    let report = ops::doctor::run(context)?;
    let mut rows = Vec::new();
    for finding in &report.findings {
        let level = match finding.level {
            Level::Ok => "ok",
            Level::Warning => "warning",
            Level::Problem => "problem",
        };
        rows.push([level.into(), finding.subject.into(), finding.detail.clone()]);
        for remedy in &finding.remedies {
            rows.push([String::new(), String::new(), format!("hint: {remedy}")]);
        }
    }
    output.verdict(&report, &table(rows), report.failure())
}
