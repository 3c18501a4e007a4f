use super::options::Prefix;
use crate::ops::{self, Context};
use anyhow::Result;
use std::ffi::OsString;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    prefix: Prefix,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let options = ops::run::Options {
        prefix: args.prefix.prefix,
        command: args.command,
    };
    ops::run::run(context, &options)?;
    Ok(())
}
