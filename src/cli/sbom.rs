use super::{output, request::Packages};
use crate::{
    diagnostic::Kind,
    ops::{self, Inputs, State},
};
use anyhow::{Result, ensure};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packages: Packages,
    /// Describe the environment at this path, as it is installed
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
    /// Describe a file that `pack` wrote
    #[arg(long, value_name = "FILE", conflicts_with = "prefix")]
    pack: Option<PathBuf>,
}

pub fn run(state: &State, args: Args) -> Result<()> {
    let asked = args.packages.asked();
    ensure!(
        asked.is_empty() || (args.prefix.is_none() && args.pack.is_none()),
        diagnostic!(
            "packages and their options describe a plan, and not what is installed or packed"
        )
        .kind(Kind::Usage)
        .hint("give either packages, or --prefix or --pack")
    );
    if let Some(pack) = &args.pack {
        return output::json(&ops::sbom::of_pack(pack)?);
    }
    if args.prefix.is_some() || (asked.is_empty() && !state.settings.locked) {
        return output::json(&ops::sbom::of_environment(state, args.prefix.as_deref())?);
    }
    let inputs = Inputs::open(state)?;
    output::json(&ops::sbom::of_plan(&inputs, &inputs.request(&asked)?)?)
}
