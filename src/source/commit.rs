//! Finds a commit among a package's repositories, and the package in that commit.

use super::{
    downloads::Downloads,
    git::{self, Snapshot},
    layout::{self, Submodule, Tree},
};
use crate::{
    config::overrides::{Layout, Supply},
    diagnostic::{Diagnostic, Kind, event},
    files,
    recipe::{
        Recipe, Version,
        homes::{Home, plain},
    },
    text::{self, listed},
};
use anyhow::{Result, bail};
use std::{collections::BTreeSet, fmt, path::Path};

/// What `--with-commit` asks for.
pub struct Wanted<'a> {
    pub recipe: &'a Recipe,
    /// The version that the user has named, whose repository is asked first.
    pub version: Option<&'a Version>,
    pub fork: Option<&'a str>,
    /// A full id, or anything that stands for one.
    pub reference: &'a str,
}

/// The commit's full id. It has a layout unless the recipe leaves no doubt of that.
pub fn find_commit(downloads: &Downloads, wanted: &Wanted) -> Result<(String, Option<Layout>)> {
    let Wanted {
        recipe, reference, ..
    } = *wanted;
    let mut homes = recipe.homes();
    homes.sort_by_key(|home| Some(home.version) != wanted.version);
    let mut urls: Vec<&str> = Vec::from_iter(wanted.fork);
    for url in homes.iter().filter_map(|home| home.repository.as_deref()) {
        if wanted.fork.is_none() && urls.iter().all(|known| plain(known) != plain(url)) {
            urls.push(url);
        }
    }
    let is_simple = |home: &Home| {
        home.main == homes[0].main
            && home.siblings.is_empty()
            && home.others.is_empty()
            && (wanted.fork.is_none() || home.main.folder.is_none())
    };
    let is_plain =
        urls.len() == 1 && recipe.source_version.is_none() && homes.iter().all(is_simple);

    let is_id = crate::recipe::is_commit(reference);
    let mut failure = match is_id {
        true => diagnostic!("cannot take {} from commit {reference}", recipe.name()),
        false => diagnostic!(
            "there is no commit, tag or branch `{reference}` of {}",
            recipe.name()
        )
        .hint("name a fork as URL#REF; for a commit that is only in your clone, use --with-source"),
    };
    for url in &urls {
        let shown = text::without_passwords(url);
        let commit = match is_id {
            true => Some(reference.to_owned()),
            false => git::resolve_commit(url, reference, downloads.offline)?,
        };
        let Some(commit) = commit else {
            failure = failure.detail(format!("not in {shown}"));
            continue;
        };
        if is_plain {
            return Ok((commit, None));
        }
        let is_here = |home: &&Home| {
            wanted.fork.is_some() || home.repository.as_ref().map(plain) == Some(plain(url))
        };
        let here = Vec::from_iter(homes.iter().filter(is_here));
        match inspect(downloads, wanted, url, &commit, &here) {
            Ok(Some(layout)) => {
                if urls.len() > 1 {
                    event::status(format!("found {reference} in {shown}"));
                }
                return Ok((commit, Some(layout)));
            }
            Ok(None) => {
                let mut folders = here.iter().filter_map(|home| home.main.folder.as_deref());
                let folder = folders.next().unwrap_or_default();
                failure = failure.detail(format!("{shown}: that commit has no folder {folder}"));
            }
            // An id means the same commit everywhere, but a name does not.
            Err(error) if is_id => {
                let Diagnostic { message, hints, .. } = Diagnostic::of(&error);
                failure = failure.detail(format!("{shown}: {message}"));
                failure.hints.extend(hints);
                failure.hints.dedup();
            }
            Err(error) => return Err(error),
        }
    }
    bail!(failure.kind(Kind::Fetch))
}

/// Absent if the package is not in the commit.
fn inspect(
    downloads: &Downloads,
    wanted: &Wanted,
    url: &str,
    commit: &str,
    homes: &[&Home],
) -> Result<Option<Layout>> {
    let mut folders = Vec::from_iter(homes.iter().map(|home| home.main.folder.as_deref()));
    folders.sort();
    folders.dedup();
    let snapshot = git::open(downloads, url, commit, &folders)?;
    let main = layout::home_in(&snapshot, homes)?.and_then(|home| home.main.folder.as_deref());
    // A fork may hold the package alone.
    let may_be_alone = folders.contains(&None) || wanted.fork.is_some();
    if main.is_none() && (!may_be_alone || layout::lacked_folder(&snapshot, homes)?.is_some()) {
        return Ok(None);
    }
    let taken = homes.iter().filter(|it| it.main.folder.as_deref() == main);
    let mounts = taken.flat_map(|home| home.mounts());
    for folder in BTreeSet::from_iter(mounts.map(|mount| mount.folder.as_deref())) {
        git::add_held(downloads, &snapshot, folder)?;
    }
    git::store(downloads, &snapshot, main)?;
    let mut layout = layout::describe(&snapshot, wanted.recipe, main)?;
    layout.repository = wanted.fork.is_none().then(|| url.into());
    let mut listed_commits = Vec::new();
    for part in &layout.parts {
        match &part.supply {
            Supply::Folder { .. } => git::store(downloads, &snapshot, part.folder.as_deref())?,
            Supply::Submodule { commit, .. } => listed_commits.push(commit.as_str()),
            Supply::Inside | Supply::Missing => {}
        }
    }
    let unlisted = snapshot.submodules().filter(|(path, commit)| {
        path.starts_with(main.unwrap_or_default()) && !listed_commits.contains(commit)
    });
    let unlisted = Vec::from_iter(unlisted.map(|(path, _)| path.display()));
    if !unlisted.is_empty() {
        event::note(format!(
            "these submodules stay empty, since the recipe lists no source for them: {}",
            listed(unlisted)
        ));
    }
    Ok(Some(layout))
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "commit {}", self.commit)
    }
}

impl Tree for Snapshot {
    fn has_folder(&self, path: &Path) -> Result<bool> {
        let mut children = self
            .paths()
            .filter_map(|it| it.strip_prefix(path).ok()?.iter().next());
        Ok(children.any(|child| !files::name_of(child.as_ref()).starts_with('.')))
    }

    fn read(&self, path: &Path) -> Result<Option<String>> {
        Snapshot::read(self, path)
    }

    fn submodule(&self, path: &Path) -> Result<Option<Submodule>> {
        let Some((_, commit)) = self.submodules().find(|(other, _)| *other == path) else {
            return Ok(None);
        };
        Ok(Some(Submodule {
            commit: commit.into(),
            path: path.into(),
            settings: self.read(".gitmodules".as_ref())?.unwrap_or_default(),
            parent_url: self.url.clone(),
        }))
    }
}
