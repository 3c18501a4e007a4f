use super::{Session, options::Packages, output};
use crate::{event, mirror};
use anyhow::Result;
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Args {
    /// Gather a plan's sources and the toolchain in a folder, for --mirror with --offline
    Create {
        #[command(flatten)]
        packages: Packages,
        /// The folder; an existing mirror is added to
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
}

pub fn run(session: &Session, Args::Create { packages, out }: Args) -> Result<()> {
    let files = session.work_on(&packages.request(), |plan| {
        mirror::create(&session.builder()?, plan, &out)
    })?;
    let (folder, origin) = (out.display(), session.origin().name());
    event::status(format!(
        "{folder} has all {} files; use it with --mirror {folder} --offline --sources {origin}",
        files.len()
    ));
    let files: Vec<_> = files.iter().map(|path| path.to_string_lossy()).collect();
    output::either(session, &json!({ "files": files, "origin": origin }), "")
}
