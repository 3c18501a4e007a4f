//! Adds a version to a recipe.

use super::{new, state::State};
use crate::{
    author::{bump::Bump, tables::empty_overlay},
    document::Document,
    files,
    recipe::{Recipe, Version},
};
use anyhow::{Result, ensure};
use serde::Serialize;
use std::path::PathBuf;

pub struct Options {
    pub name: String,
    pub version: Version,
    /// The version to copy.
    pub from: Option<Version>,
    /// The new commit of a git source.
    pub commit: Option<String>,
    /// The folder to write to: an overlay for a built-in recipe or an overlay, and a copy of any other.
    pub out: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Report {
    pub path: PathBuf,
}

pub fn run(state: &State, options: &Options) -> Result<Report> {
    let catalog = state.catalog()?;
    let recipe = catalog.get(&options.name)?;
    let old = version_to_copy(&recipe, options)?;
    let (path, original) = match (&recipe.document().path, &options.out) {
        (Some(own), None) => (own.clone(), fs_err::read_to_string(own)?),
        _ => {
            let copy = new::recipe_path(state, options.out.as_deref(), &options.name);
            ensure!(
                !copy.exists(),
                diagnostic!("{} already exists", copy.display())
                    .hint("to edit it, name its folder with --recipes")
            );
            (copy, String::new())
        }
    };

    let _root_lock = state.root()?.begin_work()?;
    let bump = Bump {
        recipe: &recipe,
        old,
        new: &options.version,
        commit: options.commit.as_deref(),
        only: state.settings.sources,
        fetcher: &state.fetcher()?,
    };
    let extends =
        recipe.document().path.is_none() || (options.out.is_some() && recipe.is_overlay());
    let text = if extends {
        bump.apply(&empty_overlay(&options.name))?
    } else {
        bump.apply(&recipe.document().text)?
    };
    // An edit that breaks the recipe must not be saved.
    let document = Document::new(path.display().to_string(), None, &text);
    if extends {
        catalog.read_overlay(&options.name, document)?;
    } else {
        catalog.read(&options.name, document)?;
    }
    // If the path is a link, the file behind it is the one to replace.
    let real = path.canonicalize().unwrap_or(path.clone());
    files::write_atomically(&real, saved_like(&original, text))?;
    Ok(Report { path })
}

/// The one that was named, or else the newest before the new one, or else the oldest.
fn version_to_copy<'a>(recipe: &'a Recipe, options: &Options) -> Result<&'a Version> {
    if let Some(wanted) = &options.from {
        return Ok(recipe
            .matching(wanted)
            .ok_or_else(|| recipe.no_version(wanted))?);
    }
    let before = recipe
        .versions
        .keys()
        .rfind(|version| **version < options.version);
    let oldest = recipe.versions.keys().next();
    Ok(before.or(oldest).expect("a recipe has a version"))
}

/// `text` with the line ends and byte order mark of `original`, so that a diff shows only the edit.
fn saved_like(original: &str, mut text: String) -> String {
    if original.contains("\r\n") {
        text = text.replace('\n', "\r\n");
    }
    if original.starts_with('\u{feff}') {
        text.insert(0, '\u{feff}');
    }
    text
}
