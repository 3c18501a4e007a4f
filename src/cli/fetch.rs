use super::{Session, options::Packages, output};
use crate::{plan::package::Location, source};
use anyhow::Result;
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packages: Packages,
    /// Leave the pinned toolchain out
    #[arg(long)]
    no_toolchain: bool,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    session.work_on(&args.packages.request(), |plan| {
        let fetcher = session.fetcher()?;
        let (mut rows, mut sources) = (Vec::new(), Vec::new());
        for package in plan.nodes.iter().map(|node| &node.package) {
            for (source, path) in package.sources.iter().zip(fetcher.package(package)?) {
                let tree = match &source.location {
                    Location::Commit { commit, .. } => source::git::tree_hash(fetcher.root, commit)?,
                    _ => None,
                };
                let path = path.display().to_string();
                sources.push(json!({ "name": package.name, "version": package.version, "path": path, "tree_sha256": tree }));
                let tree = tree.map(|hash| format!("tree_sha256 = \"{hash}\"")).unwrap_or_default();
                rows.push([package.to_string(), path, tree]);
            }
        }
        if !args.no_toolchain {
            session.builder()?.install_toolchain()?;
        }
        output::either(session, &json!({ "sources": sources }), output::table(rows))
    })
}
