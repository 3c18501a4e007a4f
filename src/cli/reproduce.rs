use super::{output::Output, request::Packages};
use crate::{
    diagnostic::event,
    ops::{self, Inputs},
    reproduce::Verdict,
};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packages: Packages,
    /// Rebuild all their dependencies too
    #[arg(long)]
    deps: bool,
}

pub fn run(inputs: &Inputs, output: &Output, args: Args) -> Result<()> {
    let options = ops::reproduce::Options {
        request: inputs.request(&args.packages.asked())?,
        dependencies: args.deps,
    };
    let report = ops::reproduce::run(inputs, &options)?;
    for trees in report
        .packages
        .iter()
        .filter_map(|verdict| verdict.trees.as_ref())
    {
        event::note(format!(
            "the two builds are {} and {}",
            trees[0].display(),
            trees[1].display()
        ));
        ops::reproduce::run_diffoscope(inputs, trees)?;
    }
    let text: String = report.packages.iter().map(text).collect();
    output.verdict(&report, &text, report.failure())
}

fn text(verdict: &Verdict) -> String {
    let Verdict {
        name,
        version,
        first,
        second,
        ..
    } = verdict;
    if first == second {
        return format!("same     {name} {version}  {first}\n");
    }
    let mut text = format!("differs  {name} {version}  {first}, then {second}\n");
    for explained in &verdict.differences {
        text += &format!("  {}\n", explained.difference);
        for detail in &explained.details {
            text += &format!("    {detail}\n");
        }
    }
    text
}
