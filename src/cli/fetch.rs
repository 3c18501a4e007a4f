use super::{
    each::{self, Shown},
    output::{Output, table},
    request::Packages,
};
use crate::ops::{self, Inputs, State};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packages: Packages,
    /// Leave the pinned toolchain out
    #[arg(long)]
    no_toolchain: bool,
}

pub fn run(state: &State, output: &Output, args: Args) -> Result<()> {
    each::environment(state, output, args.packages.are_named(), |state| {
        fetch(&Inputs::open(state)?, &args)
    })
}

fn fetch(inputs: &Inputs, args: &Args) -> Result<Shown<ops::fetch::Report>> {
    let options = ops::fetch::Options {
        request: inputs.request(&args.packages.asked())?,
        toolchain: !args.no_toolchain,
    };
    let report = ops::fetch::run(inputs, &options)?;
    let mut rows = Vec::new();
    for source in &report.sources {
        let tree = match source.tree_sha256 {
            Some(hash) => format!("tree_sha256 = \"{hash}\""),
            None => String::new(),
        };
        rows.push([
            format!("{} {}", source.name, source.version),
            source.path.display().to_string(),
            tree,
        ]);
    }
    Ok(Shown::new(report, table(rows)))
}
