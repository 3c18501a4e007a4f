use super::{
    each::{self, Shown},
    output::{Output, table},
    request::Packages,
};
use crate::ops::{self, Context};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packages: Packages,
    /// Leave the pinned toolchain out
    #[arg(long)]
    no_toolchain: bool,
}

pub fn run(context: &Context, output: Output, args: Args) -> Result<()> {
    each::environment(context, output, args.packages.are_named(), |context| {
        fetch(context, &args)
    })
}

fn fetch(context: &Context, args: &Args) -> Result<Shown<ops::fetch::Report>> {
    let options = ops::fetch::Options {
        request: args.packages.request(context)?,
        toolchain: !args.no_toolchain,
    };
    let report = ops::fetch::run(context, &options)?;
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
