use super::{Exit, Session, options::OnePackage};
use anyhow::{Error, Result};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    package: OnePackage,
    /// Start from clean sources, even if a failed build was kept
    #[arg(long)]
    fresh: bool,
    /// A command to run instead of a shell
    #[arg(last = true, value_name = "CMD")]
    command: Vec<String>,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let status = session.work_on(&args.package.request(), |plan| {
        session
            .builder()?
            .shell(plan, plan.requested[0], args.fresh, &args.command)
    })?;
    match status.code() {
        Some(0) => Ok(()),
        code => Err(Error::msg(Exit(code.unwrap_or(1) as u8))),
    }
}
