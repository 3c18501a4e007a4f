//! Starts a recipe from a source.

use super::state::State;
use crate::{
    author::{new::Draft, start::Start},
    diagnostic::{Hint, event, rocbuild},
    files,
    recipe::{Catalog, Version},
};
use anyhow::{Result, ensure};
use serde::Serialize;
use std::path::{Path, PathBuf};

pub struct Options {
    /// A URL, a path, or `debian:PACKAGE[/SUITE]`.
    pub source: String,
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

pub fn run(state: &State, options: Options) -> Result<Report> {
    let _root_lock = state.root()?.begin_work()?;
    let fetcher = state.fetcher()?;
    let start = Start::find(&options.source, options.version.as_ref(), &fetcher)?;
    let draft = Draft::new(start, options.name, options.version)?;
    let name = &draft.name;
    let path = recipe_path(state, options.out.as_deref(), name);
    let folder = path.parent().expect("it is in a folder").display();
    let bump = rocbuild("bump")
        .argument(name)
        .argument("VERSION")
        .flag("recipes", folder);
    ensure!(
        !path.exists(),
        diagnostic!("{} already exists", path.display())
            .hint(Hint::run("{} adds a version to it", bump))
    );
    if Catalog::new(&[])?.has(name) {
        event::warn(
            diagnostic!(
                "{} takes the place of the built-in recipe {name}, for its dependents too",
                path.display()
            )
            .hint(Hint::run("to keep the built-in one, pass --name; or remove the file, and {} adds a version to it", bump)),
        );
    }
    let summary = options.summary.as_deref();
    let license = options.license.as_deref();
    files::write_atomically(&path, draft.text(&fetcher, summary, license)?)?;
    if summary.is_none() || license.is_none() {
        event::note("fill in `summary` and `license`");
    }
    Ok(Report { path })
}

/// Where a new recipe goes: in `out`, or else the last folder of recipes, or else the current one.
pub(super) fn recipe_path(state: &State, out: Option<&Path>, name: &str) -> PathBuf {
    let last = state.settings.recipe_folders.last().map(PathBuf::as_path);
    out.or(last)
        .unwrap_or(Path::new("."))
        .join(format!("{name}.toml"))
}
