use super::options::Prefix;
use crate::ops::{self, State};
use anyhow::Result;
use std::{ffi::OsString, path::PathBuf};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    prefix: Prefix,
    /// Make this program, library or folder load the environment's libraries in place of its own
    #[arg(long = "for", value_name = "PATH")]
    consumer: Option<PathBuf>,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

pub fn run(state: &State, args: Args) -> Result<()> {
    let options = ops::run::Options {
        prefix: args.prefix.prefix,
        consumer: args.consumer,
        command: args.command,
    };
    ops::run::run(state, &options)?;
    Ok(())
}
