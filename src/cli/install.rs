use super::{
    Session,
    options::{Packages, Prefix},
    output,
};
use crate::{build::Builder, recipe::schema::Status, report, store::Store, suggest::listed};
use anyhow::Result;
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packages: Packages,
    #[command(flatten)]
    prefix: Prefix,
    /// Fail rather than build what no cache has
    #[arg(long)]
    no_build: bool,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let (environment, store) = (args.prefix.environment(session)?, Store { root: session.root()? });
    session.work_on(&args.packages.request(), |plan| {
        // A prefix that cannot be used should show now, not after the build.
        drop(environment.lock()?);
        let untried = plan.nodes.iter().filter(|node| node.package.status == Some(Status::Written));
        let untried: Vec<_> =
            untried.filter(|node| matches!(store.record(node.key), Ok(None))).collect();
        if !untried.is_empty() {
            let names = listed(untried.iter().map(|node| &node.package));
            report::note(format_args!(
                "written from upstream facts and never built by this project: {names}"
            ));
        }
        let builder = Builder { may_build: !args.no_build, ..session.builder()? };
        let realized = builder.realize(plan, plan.requested.clone())?;
        let lock = session.lock_of(plan).and_then(|lock| lock.text()).ok();
        let (generation, is_new) =
            environment.install(store, plan, &realized.outputs, lock.as_deref())?;

        let names = listed(plan.requested.iter().map(|index| &plan.nodes[*index].package));
        let (state, prefix) =
            (if is_new { "installed" } else { "up to date:" }, &environment.prefix);
        report::line(format_args!(
            "{state} {names} in {} (generation {generation})",
            prefix.display()
        ));
        let named = |nodes: &[usize]| {
            nodes.iter().map(|index| &plan.nodes[*index].package.name).collect::<Vec<_>>()
        };
        let data = json!({
            "prefix": prefix.to_string_lossy(),
            "generation": generation,
            "gpu_targets": plan.gpu_targets,
            "built": named(&realized.built),
            "downloaded": named(&realized.downloaded),
        });
        output::either(session, &data, "")
    })
}
