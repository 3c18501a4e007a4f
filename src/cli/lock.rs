use super::{
    each::{self, Shown},
    output::Output,
    request::PackagesForConsumer,
};
use crate::ops::{self, Context, LockUse};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packages: PackagesForConsumer,
}

pub fn run(context: &Context, output: Output, args: Args) -> Result<()> {
    let are_named = args.packages.are_named();
    if !are_named {
        each::check_plans(context, |context| args.packages.request(context))?;
    }
    if let Some(project) = context
        .project
        .as_ref()
        .filter(|_| are_named && context.flags.lock_file.is_none())
    {
        project.ensure_chosen()?;
    }
    each::environment(context, output, are_named, |context| {
        let lock_use = if are_named {
            LockUse::Without
        } else {
            LockUse::Renewal
        };
        let context = Context::open(context.flags.clone(), lock_use)?;
        let report = ops::lock::run(
            &context,
            &args.packages.request(&context)?,
            args.packages.are_the_projects(),
        )?;
        Ok(Shown::new(report, ""))
    })
}
