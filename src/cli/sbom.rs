use super::{output, request::Packages};
use crate::{
    diagnostic::Kind,
    ops::{self, Context},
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

pub fn run(context: &Context, args: Args) -> Result<()> {
    ensure!(
        args.packages.is_empty() || (args.prefix.is_none() && args.pack.is_none()),
        diagnostic!(
            "packages and their options describe a plan, and not what is installed or packed"
        )
        .kind(Kind::Usage)
        .hint("give either packages, or --prefix or --pack")
    );
    if let Some(pack) = &args.pack {
        return output::json(&ops::sbom::of_pack(pack)?);
    }
    if args.prefix.is_some() || (args.packages.is_empty() && !context.settings().locked) {
        return output::json(&ops::sbom::of_environment(context, args.prefix.as_deref())?);
    }
    output::json(&ops::sbom::of_plan(
        context,
        &args.packages.request(context)?,
    )?)
}
