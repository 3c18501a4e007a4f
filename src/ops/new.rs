//! Starts a recipe from the URL of a source archive.

use super::context::Context;
use crate::{author::new::Draft, event, files, recipe::Version};
use anyhow::{Result, ensure};
use serde::Serialize;
use std::path::{Path, PathBuf};

pub struct Options {
    pub url: url::Url,
    pub name: Option<String>,
    pub version: Option<Version>,
    pub summary: Option<String>,
    pub license: Option<String>,
    /// The folder to write the recipe to.
    pub out: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Report {
    pub path: PathBuf,
}

pub fn run(context: &Context, options: Options) -> Result<Report> {
    let draft = Draft::new(options.url.as_str(), options.name, options.version)?;
    let path = recipe_path(context, options.out.as_deref(), &draft.name);
    ensure!(
        !path.exists(),
        diagnostic!("{} already exists", path.display())
            .hint("`rocbuild bump` adds a version to it")
    );
    let _root_lock = context.root()?.begin_work()?;
    let summary = options.summary.as_deref();
    let license = options.license.as_deref();
    files::write_atomically(&path, draft.text(&context.fetcher()?, summary, license)?)?;
    if summary.is_none() || license.is_none() {
        event::note("fill in `summary` and `license`");
    }
    Ok(Report { path })
}

/// Where a new recipe goes: in `out`, or else the last folder of recipes, or else the current one.
pub(super) fn recipe_path(context: &Context, out: Option<&Path>, name: &str) -> PathBuf {
    let last = context
        .settings()
        .recipe_folders
        .last()
        .map(PathBuf::as_path);
    out.or(last)
        .unwrap_or(Path::new("."))
        .join(format!("{name}.toml"))
}
