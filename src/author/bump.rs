//! Adds a version to a recipe's text, leaving all else as it was written.

use super::{
    origins,
    tables::{debian_table, release_table},
};
use crate::{
    diagnostic::{self, Diagnose, Diagnostic, event},
    recipe::{
        Origin, Recipe, Version,
        schema::{DebianFile, Source},
    },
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
    /// The only origin to look in.
    pub only: Option<Origin>,
    pub fetcher: &'a Fetcher<'a>,
}

impl Bump<'_> {
    /// Returns `text` with the new version added. `text` is the recipe's own file, or an overlay.
    pub fn apply(&self, text: &str) -> Result<String> {
        let Self { old, new, .. } = *self;
        let name = self.recipe.name();
        ensure!(
            !self.recipe.versions.contains_key(new),
            "{name} already has version {new}"
        );
        let copied = &self.recipe.versions[old];
        ensure!(
            self.commit.is_none() || copied.sources.iter().any(|source| source.git.is_some()),
            diagnostic!("{name} {old} has no git source for --commit")
                .hint("copy another version with --from")
        );
        let mut document: DocumentMut = text.parse()?;
        let mut heading = Table::new();
        heading.set_implicit(true);
        let versions = document.entry("versions").or_insert(heading.into());
        let last = last_position(versions);
        let versions = versions
            .as_table_like_mut()
            .context("`versions` is a table")?;
        // A version that is inherited or comes from a release has no text here to copy.
        let mut copy = match versions.get(old.as_str()) {
            Some(written) if written.get("sources").is_some() => written.clone(),
            _ => Item::Table(release_table(copied)),
        };

        let release = copy.as_table_like_mut().context("a version is a table")?;
        set(release, "status", "written");
        release.remove("built_from");
        release.remove("fallback");
        let mut changed = false;
        let mut seen_repository = false;
        for (index, source) in sources(release).into_iter().enumerate() {
            if !source.contains_key("git") {
                changed |= self.update_archive(source, &copied.sources[index], index)?;
            } else if !seen_repository {
                // Repositories after the first are submodules, which --commit does not describe.
                seen_repository = true;
                self.update_repository(source)?;
                changed = true;
            }
        }
        ensure!(
            changed || copied.sources.is_empty(),
            diagnostic!("no URL of {name} {old} has {old} in it, so the new ones are unknown")
                .hint("add the version by hand, or copy another with --from")
        );
        if let Some(table) = copy.as_table_mut() {
            place(table, last);
        }
        versions.insert(new.as_str(), copy);
        Ok(document.to_string())
    }

    fn update_repository(&self, source: &mut dyn TableLike) -> Result<()> {
        let commit = self.commit.or_diagnose(|| {
            diagnostic!("a git source needs the new commit").hint("pass --commit")
        })?;
        for stale in ["branch", "tree_sha256", "debian"] {
            source.remove(stale);
        }
        source.entry("commit").or_insert(toml_edit::value(commit));
        set(source, "commit", commit);
        Ok(())
    }

    /// Returns whether the source was changed to name another archive.
    fn update_archive(
        &self,
        source: &mut dyn TableLike,
        old: &Source,
        index: usize,
    ) -> Result<bool> {
        let (name, new) = (self.recipe.name(), self.new);
        let moved = old
            .url
            .as_ref()
            .map(|url| replace_version(url, self.old.as_str(), new.as_str()));
        if moved.is_some() && moved == old.url {
            return Ok(false);
        }
        let debian = self.debian_file(old, index);
        let mut upstream = None;
        if let Some(url) = moved.filter(|_| self.only != Some(Origin::Debian)) {
            match self.fetcher.unverified(name, new, &url) {
                Ok((_, digest)) => upstream = Some((url, digest)),
                Err(error) if debian.is_some() => event::warn(format!(
                    "{name} {new} will come only from Debian: {}",
                    diagnostic::brief(&error)
                )),
                Err(error) => return Err(error),
            }
        }
        match (&upstream, &debian) {
            (None, None) => bail!(self.not_in_debian(old)),
            (Some(_), None) if old.debian.is_some() => {
                event::warn(format!(
                    "{name} {new} will come only from upstream: no copy was found in Debian"
                ));
            }
            _ => {}
        }
        if let Some((url, digest)) = upstream {
            set(source, "url", &url);
            set(source, "sha256", &digest.to_string());
        } else {
            source.remove("url");
            source.remove("sha256");
        }
        if old.debian.is_some() || debian.is_some() {
            source.remove("debian");
            if let Some(file) = &debian {
                source.insert("debian", toml_edit::value(debian_table(file)));
            }
            source.fmt();
        }
        Ok(true)
    }

    fn not_in_debian(&self, old: &Source) -> Diagnostic {
        let (name, new) = (self.recipe.name(), self.new);
        let error = if self.searches_debian() {
            diagnostic!("{name} {new} was not found in Debian")
        } else {
            diagnostic!("Debian was not searched for {name} {new}")
                .hint("that needs apt for Debian, and neither --offline nor `--sources upstream`")
        };
        if old.url.is_some() {
            return error.hint("without --sources, upstream's archive is taken");
        }
        error.hint(format!(
            "a source of {} comes only from there; copy another version with --from",
            self.old
        ))
    }

    fn searches_debian(&self) -> bool {
        self.only != Some(Origin::Upstream)
            && !self.fetcher.offline
            && self.fetcher.debian.apt.is_set_up()
    }

    /// The new version can use upstream's archive alone, so a failed search of Debian is only a
    /// warning.
    fn debian_file(&self, old: &Source, index: usize) -> Option<DebianFile> {
        if !self.searches_debian() {
            return None;
        }
        origins::in_debian(self.fetcher, self.recipe, old, index, self.new).unwrap_or_else(
            |error| {
                event::warn(format!(
                    "cannot search Debian: {}",
                    diagnostic::brief(&error)
                ));
                None
            },
        )
    }
}

/// Replaces the version in a URL's path, where it is not part of a longer number or inside a word.
fn replace_version(url: &str, old: &str, new: &str) -> String {
    let host_end = url.match_indices('/').nth(2).map_or(0, |(at, _)| at);
    let mut result = String::new();
    let mut copied = 0;
    for (at, _) in url.match_indices(old).filter(|(at, _)| *at >= host_end) {
        let (before, after) = (&url[..at], &url[at + old.len()..]);
        let digit = |c: char| c.is_ascii_digit();
        let is_in_word =
            before.ends_with(char::is_alphabetic) && after.starts_with(char::is_alphabetic);
        if !is_in_word
            && !before.trim_end_matches('.').ends_with(digit)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_not_replaced_inside_a_word_or_a_number() {
        assert_eq!(
            replace_version("https://h1.example/i1n/v1/a-11/a-1.tar", "1", "2"),
            "https://h1.example/i1n/v2/a-11/a-2.tar"
        );
    }
}
