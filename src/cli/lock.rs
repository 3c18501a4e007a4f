use super::{each, output::Output, request::PackagesForConsumer};
use crate::{
    diagnostic::Kind,
    ops::{self, State, lock::Options},
};
use anyhow::{Result, ensure};

#[derive(clap::Args)]
pub struct Args {
    /// Take the newest versions that fit: of the packages that are named, or else of all
    #[arg(long)]
    upgrade: bool,
    #[command(flatten)]
    packages: PackagesForConsumer,
}

pub fn run(state: &State, output: &Output, args: Args) -> Result<()> {
    let mut asked = args.packages.asked();
    let mut upgrade = args.upgrade.then(Vec::new);
    if let Some(names) = &mut upgrade {
        for spec in asked.packages.drain(..) {
            ensure!(
                spec.version.is_none(),
                diagnostic!("--upgrade chooses the version of {} itself", spec.name)
                    .kind(Kind::Usage)
                    .hint("leave the version out, or give it under [versions] in the project or a profile")
            );
            names.push(spec.name);
        }
    }
    let states = each::states(state, !asked.packages.is_empty())?;
    let reports = ops::lock::run(&states, &Options { asked, upgrade })?;
    each::show(output, &states, reports, None)
}
