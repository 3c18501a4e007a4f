use super::{Session, options::Out, output};
use crate::{author::new::Draft, event, files, recipe::Version};
use anyhow::{Result, ensure};
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    /// The source archive
    url: url::Url,
    /// The package's name [default: from the URL]
    #[arg(long)]
    name: Option<String>,
    /// Its version [default: from the URL]
    #[arg(long)]
    version: Option<Version>,
    /// One line about it
    #[arg(long, value_name = "TEXT")]
    summary: Option<String>,
    /// Its licence
    #[arg(long, value_name = "SPDX")]
    license: Option<String>,
    #[command(flatten)]
    out: Out,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let draft = Draft::new(args.url.as_str(), args.name, args.version)?;
    let path = args.out.recipe_path(session, &draft.name);
    ensure!(
        !path.exists(),
        "{} already exists\nhint: `rocbuild bump` adds a version to it",
        path.display()
    );
    let _lock = session.root()?.begin_work()?;
    let text = draft.text(
        &session.fetcher()?,
        args.summary.as_deref(),
        args.license.as_deref(),
    )?;
    files::write_atomically(&path, text)?;
    if args.summary.is_none() || args.license.is_none() {
        event::note("fill in `summary` and `license`");
    }
    let shown = path.display().to_string();
    output::either(session, &json!({ "path": shown }), format!("{shown}\n"))
}
