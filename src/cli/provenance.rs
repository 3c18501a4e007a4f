use super::{Session, options::OnePackage, output};
use crate::store::Store;
use anyhow::{Context, Result};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    package: OnePackage,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let plan = session.plan(&args.package.request())?;
    let node = &plan.nodes[plan.requested[0]];
    let record = Store {
        root: session.root()?,
    }
    .record(node.key)?;
    output::json(
        &record
            .with_context(|| super::path::not_built(&node.package))?
            .provenance,
    )
}
