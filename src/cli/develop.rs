use super::{Session, options::OnePackage, output};
use crate::{builder::Checkout, environment::Environment, event, root::Area, store::Store};
use anyhow::{Result, ensure};
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    package: OnePackage,
    /// The checkout, which is only read
    #[arg(long, value_name = "DIR")]
    source: PathBuf,
    /// Leave out the recipe's patches and substitutions
    #[arg(long)]
    no_edits: bool,
    /// The environment's path [default: environments/develop in the root]
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    ensure!(
        args.source.is_dir(),
        "--source {}: no such folder",
        args.source.display()
    );
    let checkout = Checkout {
        folder: args.source.canonicalize()?,
        edit: !args.no_edits,
    };
    let root = session.root()?;
    let prefix = args
        .prefix
        .unwrap_or_else(|| root.area(Area::Environments).join("develop"));
    let environment = Environment::at(root, Some(&prefix))?;
    let spellings = [&checkout.folder, &std::path::absolute(&args.source)?];
    let real_root = root.path().canonicalize().unwrap_or_default();
    for written in [&environment.prefix, root.path(), &real_root] {
        ensure!(
            !spellings.iter().any(|folder| written.starts_with(folder)),
            "{} is inside the checkout, which is never written to\nhint: put --prefix and --root elsewhere",
            written.display()
        );
    }
    session.work_on(&args.package.request(), |plan| {
        drop(environment.lock()?);
        let outputs = session
            .builder()?
            .develop(plan, plan.requested[0], &checkout)?;
        let generation = environment
            .install(Store { root }, plan, &outputs, None)?
            .number;
        let (package, prefix) = (
            &plan.nodes[plan.requested[0]].package,
            environment.prefix.display().to_string(),
        );
        event::status(format!(
            "installed this checkout of {package} in {prefix} (generation {generation})"
        ));
        output::either(
            session,
            &json!({ "prefix": prefix, "generation": generation }),
            "",
        )
    })
}
