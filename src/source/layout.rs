//! Finds a package in a commit or a checkout: its folders, its submodules and its version.

use super::git::command;
use crate::{
    config::overrides::{Layout, Part, Supply},
    diagnostic::event,
    recipe::{
        Recipe, Version,
        homes::{self, Home, Mount},
        location::inner_folder,
        schema::Source,
    },
};
use anyhow::{Context, Result, ensure};
use std::{
    fmt::Display,
    path::{Path, PathBuf},
};

/// A commit or a checkout. Paths are relative to its top.
pub trait Tree: Display {
    /// Whether the folder holds more than hidden files, with which git keeps an empty one.
    fn has_folder(&self, path: &Path) -> Result<bool>;
    /// Whether the source that is made of `folder` has files in its subfolder `inner`.
    fn supplies(&self, folder: &Path, inner: &Path) -> Result<bool> {
        self.has_folder(&folder.join(inner))
    }
    fn read(&self, path: &Path) -> Result<Option<String>>;
    /// Absent if `path` is no submodule.
    fn submodule(&self, path: &Path) -> Result<Option<Submodule>>;
}

pub struct Submodule {
    pub commit: String,
    /// Its path as `.gitmodules` has it.
    pub path: PathBuf,
    /// The text of `.gitmodules`.
    pub settings: String,
    /// The repository that has the submodule.
    pub parent_url: String,
}

fn path_of(folder: &Option<String>) -> &Path {
    Path::new(folder.as_deref().unwrap_or_default())
}

/// The first of `homes` whose main folder is below the tree's top, and is there.
pub fn home_in<'h, 'r>(tree: &dyn Tree, homes: &[&'h Home<'r>]) -> Result<Option<&'h Home<'r>>> {
    for home in homes {
        if home.main.folder.is_some() && tree.has_folder(path_of(&home.main.folder))? {
            return Ok(Some(home));
        }
    }
    Ok(None)
}

/// For a tree in which `home_in` finds nothing: the package's folder, if the tree has the folder above
/// that. Such a tree is most likely the monorepo, at a time when the package was not in it.
pub fn lacked_folder<'h>(tree: &dyn Tree, homes: &[&'h Home]) -> Result<Option<&'h str>> {
    for folder in homes.iter().filter_map(|home| home.main.folder.as_deref()) {
        if let Some((above, _)) = folder.rsplit_once('/')
            && tree.has_folder(above.as_ref())?
        {
            return Ok(Some(folder));
        }
    }
    Ok(None)
}

/// `main` is the package's folder in the tree; absent, the tree is the package's own.
pub fn describe(tree: &dyn Tree, recipe: &Recipe, main: Option<&str>) -> Result<Layout> {
    let mut layout = Layout {
        folder: main.map(String::from),
        ..Layout::default()
    };
    // The planner is yet to choose a version, so the sources of all versions are looked for.
    let homes = recipe.homes();
    for home in homes.iter().filter(|it| it.main.folder.as_deref() == main) {
        for Mount { folder, into } in &home.siblings {
            let is_listed = |part: &Part| part.into == *into && part.folder == *folder;
            if !layout.parts.iter().any(is_listed) {
                let is_there = tree.has_folder(path_of(folder))?;
                layout.parts.push(Part {
                    into: into.clone(),
                    folder: folder.clone(),
                    supply: match is_there {
                        true => Supply::Folder { sha256: None },
                        false => Supply::Missing,
                    },
                });
            }
        }
    }
    for home in &homes {
        for source in &home.others {
            let into = inner_folder(source.into.as_deref());
            if layout.parts.iter().all(|part| part.into != into)
                && let Some((folder, inner)) = path_in_tree(&layout, home, path_of(&into))
                && let Some(supply) = supply(tree, &folder, inner, source)?
            {
                let folder = None;
                layout.parts.push(Part {
                    into,
                    folder,
                    supply,
                });
            }
        }
    }
    layout.version = version(tree, recipe, &layout)?;
    Ok(layout)
}

/// Which of the package's folders, and which subfolder of it, ends up at `into` of the source folder.
fn path_in_tree<'p>(layout: &Layout, home: &Home, into: &'p Path) -> Option<(PathBuf, &'p Path)> {
    let siblings = layout.parts.iter().filter(|part| part.folder.is_some());
    let siblings = siblings.map(|part| (&part.folder, &part.into));
    let mounts = siblings.chain([(&layout.folder, &home.main.into)]);
    let (folder, rest) = mounts
        .filter_map(|(folder, at)| Some((folder, into.strip_prefix(path_of(at)).ok()?)))
        .min_by_key(|(_, rest)| rest.as_os_str().len())?;
    (!rest.as_os_str().is_empty()).then(|| (path_of(folder).into(), rest))
}

/// What the tree has at `inner` of `folder`, in place of the recipe's `source`.
fn supply(tree: &dyn Tree, folder: &Path, inner: &Path, source: &Source) -> Result<Option<Supply>> {
    let path = &folder.join(inner);
    if tree.supplies(folder, inner)? {
        let path = path.display();
        event::note(format!(
            "{tree} has its own {path}, which takes the place of the recipe's"
        ));
        return Ok(Some(Supply::Inside));
    }
    let Some(submodule) = tree.submodule(path)? else {
        return Ok(None);
    };
    let url = submodule_url(&submodule)?.or(homes::repository(source));
    let url = url.with_context(|| format!("{tree} gives no URL for {}", path.display()))?;
    let commit = submodule.commit;
    Ok(Some(Supply::Submodule { url, commit }))
}

fn submodule_url(submodule: &Submodule) -> Result<Option<String>> {
    let scratch = tempfile::tempdir()?;
    fs_err::write(scratch.path().join("modules"), &submodule.settings)?;
    let listing = ["config", "-z", "--file=modules", "--list"];
    let records = command::records(&command::in_checkout(scratch.path(), &listing))?;
    let records = Vec::from_iter(records.iter().map(|it| String::from_utf8_lossy(it)));
    let settings = || records.iter().filter_map(|record| record.split_once('\n'));
    let section = settings()
        .filter(|(_, value)| Path::new(value) == submodule.path)
        .find_map(|(key, _)| key.strip_suffix(".path"));
    let key = section.map(|section| format!("{section}.url"));
    let Some((_, mut url)) = settings().find(|(name, _)| Some(*name) == key.as_deref()) else {
        return Ok(None);
    };
    let mut base = submodule.parent_url.trim_end_matches('/');
    if !url.starts_with("./") && !url.starts_with("../") {
        // As git does, keep a remote repository from reading one of this machine's.
        ensure!(
            url.contains(':') && !command::is_local(url) || command::is_local(base),
            "the submodule {} names a folder on this machine",
            submodule.path.display()
        );
        return Ok(Some(url.into()));
    }
    while let Some((step @ ("." | ".."), rest)) = url.split_once('/') {
        if step == ".." {
            base = &base[..base.rfind('/').unwrap_or(base.len())];
        }
        url = rest;
    }
    Ok(Some(format!("{base}/{url}")))
}

fn version(tree: &dyn Tree, recipe: &Recipe, layout: &Layout) -> Result<Option<Version>> {
    let Some(rule) = &recipe.source_version else {
        return Ok(None);
    };
    let below = |into: &Option<String>| {
        let into = inner_folder(into.as_deref())?;
        Path::new(&rule.file).strip_prefix(into).ok()
    };
    let mut parts = layout.parts.iter();
    let in_sibling = parts.find_map(|part| match part.supply {
        Supply::Folder { .. } => Some(path_of(&part.folder).join(below(&part.into)?)),
        _ => None,
    });
    // The tree need not have a file that belongs to another of the recipe's sources.
    let mut later = recipe
        .versions
        .values()
        .flat_map(|it| it.sources.iter().skip(1));
    let is_expected = in_sibling.is_some() || later.all(|source| below(&source.into).is_none());
    let file = in_sibling.unwrap_or_else(|| path_of(&layout.folder).join(&rule.file));
    let version = tree.read(&file)?.and_then(|text| rule.read(&text));
    if version.is_none() && is_expected {
        let name = recipe.name();
        let warning = diagnostic!("{tree} states no version of {name} in {}", file.display());
        event::warn(warning.hint(format!(
            "check that it is the source of {name}, and name the version to build it as: {name}@VERSION"
        )));
    }
    Ok(version)
}
