use super::{Session, options::OnePackage, output};
use crate::{plan::Package, store::Store};
use anyhow::{Context, Result};
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    package: OnePackage,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let (plan, store) = (
        session.plan(&args.package.request())?,
        Store {
            root: session.root()?,
        },
    );
    let node = &plan.nodes[plan.requested[0]];
    let package = &node.package;
    let built = store
        .find(node.key)?
        .map(|record| store.tree(record.output));
    let path = package
        .external
        .as_ref()
        .map(|external| external.prefix.clone())
        .or(built);
    let path = path.with_context(|| not_built(package))?;
    let data =
        json!({ "name": package.name, "version": package.version, "path": path.to_string_lossy() });
    output::either(session, &data, format!("{}\n", path.display()))
}

pub fn not_built(package: &Package) -> String {
    let hint = format!("hint: run `rocbuild install {}` with them", package.name);
    format!("{package} has not been built with these options\n{hint}")
}
