//! Adds a version to a recipe's text, leaving all else as it was written.

use crate::{
    diagnostic::Diagnose,
    recipe::{Recipe, Version},
    source::Fetcher,
};
use anyhow::{Context, Result, bail, ensure};
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

pub struct Bump<'a> {
    pub recipe: &'a Recipe,
    /// The version to copy.
    pub old: &'a Version,
    pub new: &'a Version,
    /// For a git source.
    pub commit: Option<&'a str>,
    pub fetcher: &'a Fetcher<'a>,
}

impl Bump<'_> {
    /// The recipe's new text.
    pub fn apply(&self) -> Result<String> {
        let Self { old, new, .. } = *self;
        let name = self.recipe.name();
        ensure!(
            !self.recipe.versions.contains_key(new),
            "{name} already has version {new}"
        );
        let mut document: DocumentMut = self.recipe.document().text.parse()?;
        let inherited = || {
            diagnostic!("{name} inherits version {old}")
                .hint("bump the recipe that it inherits from")
        };
        let versions = document
            .get_mut("versions")
            .and_then(Item::as_table_like_mut)
            .or_diagnose(inherited)?;
        let mut copy = versions.get(old.as_str()).or_diagnose(inherited)?.clone();
        let last = versions
            .iter()
            .filter_map(|(_, release)| last_position(release))
            .max();

        let release = copy.as_table_like_mut().context("a version is a table")?;
        set(release, "status", "written");
        let mut changed = false;
        let mut seen_repository = false;
        for source in sources(release) {
            if source.contains_key("git") {
                // Repositories after the first are submodules, which --commit does not describe.
                if seen_repository {
                    continue;
                }
                seen_repository = true;
            }
            changed |= self.update(source)?;
        }
        ensure!(
            changed || self.recipe.versions[old].sources.is_empty(),
            diagnostic!("no URL of {name} {old} has {old} in it, so the new ones are unknown")
                .hint("add the version by hand, or copy another with --from")
        );
        if let Some(table) = copy.as_table_mut() {
            place(table, last);
        }
        versions.insert(new.as_str(), copy);
        Ok(document.to_string())
    }

    /// Returns whether the source now names something else.
    fn update(&self, source: &mut dyn TableLike) -> Result<bool> {
        if source.contains_key("git") {
            let commit = self.commit.or_diagnose(|| {
                diagnostic!("a git source needs the new commit").hint("pass --commit")
            })?;
            source.remove("branch");
            source.remove("tree_sha256");
            source.entry("commit").or_insert(toml_edit::value(commit));
            set(source, "commit", commit);
            return Ok(true);
        }
        let Some(url) = source.get("url").and_then(Item::as_str) else {
            bail!(
                diagnostic!("a source of version {} comes only from Debian", self.old)
                    .hint("copy another version with --from")
            );
        };
        let moved = replace_version(url, self.old.as_str(), self.new.as_str());
        if moved == url {
            return Ok(false);
        }
        let (_, digest) = self
            .fetcher
            .unverified(self.recipe.name(), self.new, &moved)?;
        set(source, "url", &moved);
        set(source, "sha256", &digest.to_string());
        // Debian's file is of the old version.
        if source.remove("debian").is_some() {
            source.fmt();
        }
        Ok(true)
    }
}

/// Replaces the version in a URL's path, where it is not part of a longer number.
fn replace_version(url: &str, old: &str, new: &str) -> String {
    let host_end = url.match_indices('/').nth(2).map_or(0, |(at, _)| at);
    let mut result = String::new();
    let mut copied = 0;
    for (at, _) in url.match_indices(old).filter(|(at, _)| *at >= host_end) {
        let (before, after) = (&url[..at], &url[at + old.len()..]);
        let digit = |c: char| c.is_ascii_digit();
        if !before.trim_end_matches('.').ends_with(digit)
            && !after.trim_start_matches('.').starts_with(digit)
        {
            result.extend([&url[copied..at], new]);
            copied = at + old.len();
        }
    }
    result + &url[copied..]
}

/// Changes a key if it is there, keeping the comment after it.
fn set(table: &mut dyn TableLike, key: &str, text: &str) {
    if let Some(value) = table.get_mut(key).and_then(Item::as_value_mut) {
        let decor = value.decor().clone();
        *value = text.into();
        *value.decor_mut() = decor;
    }
}

fn sources(release: &mut dyn TableLike) -> Vec<&mut dyn TableLike> {
    match release.get_mut("sources") {
        Some(Item::ArrayOfTables(tables)) => tables.iter_mut().map(|table| table as _).collect(),
        Some(Item::Value(Value::Array(items))) => items
            .iter_mut()
            .filter_map(Value::as_inline_table_mut)
            .map(|table| table as _)
            .collect(),
        _ => Vec::new(),
    }
}

fn last_position(item: &Item) -> Option<isize> {
    let of = |table: &Table| {
        table
            .iter()
            .filter_map(|(_, child)| last_position(child))
            .chain(table.position())
            .max()
    };
    match item {
        Item::Table(table) => of(table),
        Item::ArrayOfTables(tables) => tables.iter().filter_map(of).max(),
        _ => None,
    }
}

/// Puts a copied table and its subtables after the last version, without the original's heading comments.
fn place(table: &mut Table, position: Option<isize>) {
    table.set_position(position);
    table.decor_mut().clear();
    for (_, child) in table.iter_mut() {
        match child {
            Item::Table(inner) => place(inner, position),
            Item::ArrayOfTables(tables) => {
                for inner in tables.iter_mut() {
                    place(inner, position);
                }
            }
            _ => {}
        }
    }
}
