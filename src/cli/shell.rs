use super::{output::Exit, request::OnePackage};
use crate::{
    ops::{self, Inputs},
    recipe::Spec,
};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    package: OnePackage,
    /// Versions for its dependencies
    #[arg(value_name = "PKG@VERSION")]
    dependencies: Vec<Spec>,
    /// Start from clean sources, even if a failed build was kept
    #[arg(long)]
    fresh: bool,
    /// A command to run instead of a shell
    #[arg(last = true, value_name = "CMD")]
    command: Vec<String>,
}

pub fn run(inputs: &Inputs, args: Args) -> Result<()> {
    let mut asked = args.package.asked();
    asked.packages.extend(args.dependencies);
    let options = ops::shell::Options {
        request: inputs.request(&asked)?,
        fresh: args.fresh,
        command: args.command,
    };
    match ops::shell::run(inputs, &options)?.code() {
        Some(0) => Ok(()),
        Some(code) => Err(Exit(code as u8).into()),
        None => Err(Exit(1).into()),
    }
}
