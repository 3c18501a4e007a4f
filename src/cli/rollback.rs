use super::{Session, options::Prefix, output};
use crate::event;
use anyhow::Result;
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    /// Go to this generation, which may be a later one
    #[arg(long, value_name = "N")]
    to: Option<u32>,
    #[command(flatten)]
    prefix: Prefix,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let environment = args.prefix.environment(session)?;
    let generation = environment.roll_back(args.to)?;
    let prefix = environment.prefix.display().to_string();
    event::status(format!("{prefix} is now generation {generation}"));
    output::either(
        session,
        &json!({ "prefix": prefix, "generation": generation }),
        "",
    )
}
