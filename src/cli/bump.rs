use super::{
    options::Out,
    output::{Output, path_line},
};
use crate::{
    ops::{self, State},
    recipe::Version,
};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The recipe; a built-in one gets an overlay in --out
    #[arg(value_name = "PKG")]
    name: String,
    /// The version to add
    version: Version,
    /// The version to copy [default: the newest before it]
    #[arg(long, value_name = "VERSION")]
    from: Option<Version>,
    /// The new commit of a git source
    #[arg(long)]
    commit: Option<String>,
    #[command(flatten)]
    out: Out,
}

pub fn run(state: &State, output: &Output, args: Args) -> Result<()> {
    let options = ops::bump::Options {
        name: args.name,
        version: args.version,
        from: args.from,
        commit: args.commit,
        out: args.out.out,
    };
    let report = ops::bump::run(state, &options)?;
    output.report(&report, &path_line(&report.path))
}
