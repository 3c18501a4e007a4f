use super::{output::Exit, request::OnePackage};
use crate::{
    ops::{self, Context},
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

pub fn run(context: &Context, args: Args) -> Result<()> {
    let options = ops::shell::Options {
        request: args.package.request_with(context, &args.dependencies)?,
        fresh: args.fresh,
        command: args.command,
    };
    match ops::shell::run(context, &options)?.code() {
        Some(0) => Ok(()),
        Some(code) => Err(Exit(code as u8).into()),
        None => Err(Exit(1).into()),
    }
}
