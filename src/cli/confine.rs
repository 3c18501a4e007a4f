use super::output::Exit;
use crate::builder::Confinement;
use anyhow::Result;
use std::{ffi::OsString, path::PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// Allow only the paths of --read and --write, and no connection
    #[arg(long)]
    landlock: bool,
    #[arg(long)]
    read: Vec<PathBuf>,
    #[arg(long)]
    write: Vec<PathBuf>,
    /// Keep the terminal
    #[arg(long)]
    interactive: bool,
    #[arg(long, default_value = ".")]
    chdir: PathBuf,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<()> {
    let confinement = Confinement {
        landlock: args.landlock,
        read: args.read,
        write: args.write,
        interactive: args.interactive,
        chdir: args.chdir,
        command: args.command,
    };
    Err(Exit(confinement.run()?).into())
}
