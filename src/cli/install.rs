use super::{
    Session,
    options::{Packages, Prefix},
    output,
};
use crate::{recipe::schema::Status, report, store::Store, suggest::listed};
use anyhow::Result;
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packages: Packages,
    #[command(flatten)]
    prefix: Prefix,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let (environment, store) = (args.prefix.environment(session)?, Store { root: session.root()? });
    session.work_on(&args.packages.request(), |plan| {
        // A prefix that cannot be used should show now, not after the build.
        drop(environment.lock()?);
        let untried = plan.nodes.iter().filter(|node| node.package.status == Some(Status::Written));
        let untried: Vec<_> = untried.filter(|node| matches!(store.record(node.key), Ok(None))).collect();
        if !untried.is_empty() {
            let names = listed(untried.iter().map(|node| &node.package));
            report::note(format_args!("written from upstream facts and never built by this project: {names}"));
        }
        let realized = session.builder()?.realize(plan, plan.requested.clone())?;
        let (generation, is_new) = environment.install(store, plan, &realized.outputs)?;

        let names = listed(plan.requested.iter().map(|index| &plan.nodes[*index].package));
        let (state, prefix) = (if is_new { "installed" } else { "up to date:" }, &environment.prefix);
        report::line(format_args!("{state} {names} in {} (generation {generation})", prefix.display()));
        let built: Vec<_> = realized.built.iter().map(|index| &plan.nodes[*index].package.name).collect();
        let data = json!({
            "prefix": prefix.to_string_lossy(), "generation": generation, "gpu_targets": plan.gpu_targets, "built": built,
        });
        output::either(session, &data, "")
    })
}
