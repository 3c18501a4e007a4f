use super::{Session, options::Prefix};
use anyhow::{Context, Result};
use std::{ffi::OsString, os::unix::process::CommandExt, process::Command};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    prefix: Prefix,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let environment = args.prefix.environment(session)?;
    let activation = environment.activation()?;
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]).envs(&activation.vars);
    for (name, entries) in &activation.paths {
        let old = activation
            .vars
            .get(name)
            .map(OsString::from)
            .or(session.machine.variable(name).cloned());
        let all: Vec<_> = entries.iter().map(OsString::from).chain(old).collect();
        command.env(name, all.join(":".as_ref()));
    }
    // The command takes this process's place, so its signals and exit status are its own.
    Err(command.exec()).with_context(|| format!("cannot run {}", args.command[0].display()))
}
