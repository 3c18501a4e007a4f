//! Parts of a recipe, as TOML to write.

use crate::recipe::schema::{DebianFile, RecipeVersion, Source};
use toml_edit::{ArrayOfTables, InlineTable, Table, Value};

/// The text of an overlay that inherits the recipe `name`, and changes nothing yet.
pub fn empty_overlay(name: &str) -> String {
    format!("[package]\nname = \"{name}\"\ninherits = \"{name}\"\n")
}

pub(super) fn release_table(release: &RecipeVersion) -> Table {
    let mut table = Table::new();
    if release.status.is_some() {
        table["status"] = "written".into();
    }
    if let Some(targets) = &release.gpu_targets {
        table["gpu_targets"] = Value::from_iter(targets.iter().map(ToString::to_string)).into();
    }
    table["sources"] = ArrayOfTables::from_iter(release.sources.iter().map(source_table)).into();
    table
}

fn source_table(source: &Source) -> Table {
    let mut table = present([
        ("url", source.url.clone()),
        ("sha256", source.sha256.map(|digest| digest.to_string())),
        ("git", source.git.clone()),
        ("commit", source.commit.clone()),
        ("branch", source.branch.clone()),
        (
            "tree_sha256",
            source.tree_sha256.map(|digest| digest.to_string()),
        ),
        ("from", source.from.clone()),
        ("into", source.into.clone()),
        ("when", source.when.as_ref().map(ToString::to_string)),
    ]);
    if let Some(file) = &source.debian {
        table.insert("debian", debian_table(file).into());
    }
    table.into_table()
}

pub(super) fn debian_table(file: &DebianFile) -> InlineTable {
    present([
        ("source", file.source.clone()),
        ("binary", file.binary.clone()),
        ("suite", Some(file.suite.clone())),
        ("sha256", file.sha256.map(|digest| digest.to_string())),
        ("from", file.from.clone()),
    ])
}

fn present<const N: usize>(entries: [(&str, Option<String>); N]) -> InlineTable {
    let entries = entries.into_iter();
    entries
        .filter_map(|(key, value)| Some((key, value?)))
        .collect()
}
