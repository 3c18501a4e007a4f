use super::{Session, output};
use crate::{builder::log, plan::request::Spec};
use anyhow::{Result, bail};
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    /// The package
    #[arg(value_name = "PKG[@VERSION]")]
    package: Spec,
    /// Print the log's path instead
    #[arg(long)]
    path: bool,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let name = &args.package.name;
    let Some(path) = log::latest(session.root()?, name, args.package.version.as_ref())? else {
        let catalog = session.catalog()?;
        anyhow::ensure!(catalog.has(name), catalog.unknown(name));
        bail!("this root has no such log of {name}\nhint: `rocbuild install {name}` builds it");
    };
    let shown = path.display().to_string();
    let text = if args.path {
        format!("{shown}\n")
    } else {
        String::from_utf8_lossy(&fs_err::read(path)?).into()
    };
    output::either(
        session,
        &json!({ "path": shown, "text": (!args.path).then_some(&text) }),
        &text,
    )
}
