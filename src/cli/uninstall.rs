use super::{Session, options::Prefix, output};
use crate::{event, store::Store};
use anyhow::Result;
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    /// The packages; what only they needed goes with them
    #[arg(required = true, value_name = "PKG")]
    names: Vec<String>,
    #[command(flatten)]
    prefix: Prefix,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let (root, environment) = (session.root()?, args.prefix.environment(session)?);
    environment.open()?;
    let _lock = root.begin_work()?;
    let generation = environment
        .change(Store { root }, |generation| generation.remove(&args.names))?
        .number;
    let prefix = environment.prefix.display().to_string();
    event::status(format!(
        "uninstalled {} from {prefix} (generation {generation})",
        args.names.join(", ")
    ));
    output::either(
        session,
        &json!({ "prefix": prefix, "generation": generation }),
        "",
    )
}
