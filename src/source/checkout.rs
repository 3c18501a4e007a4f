//! Finds a package in a local folder, which may be its own or a monorepo's.

use super::{
    folder::Listing,
    git::{SUBMODULE_MODE, command},
    layout::{self, Submodule, Tree},
};
use crate::{
    config::overrides::Layout,
    diagnostic::event,
    files,
    recipe::{Recipe, homes::Home, location::inner_folder},
};
use anyhow::{Result, ensure};
use std::{
    collections::BTreeSet,
    fmt,
    path::{Path, PathBuf},
};

struct Checkout {
    top: PathBuf,
}

/// The layout's folders are relative to `folder`, which is absolute.
pub fn layout_of_folder(folder: &Path, recipe: &Recipe) -> Result<Layout> {
    let homes = recipe.homes();
    let homes = Vec::from_iter(&homes);
    let (tree, main) = match around(folder, &homes)? {
        Some(found) => found,
        None => {
            let tree = Checkout { top: folder.into() };
            let main = tree.main_folder(recipe.name(), &homes)?;
            (tree, main)
        }
    };
    let mut layout = layout::describe(&tree, recipe, main.as_deref())?;
    let parts = layout.parts.iter_mut().map(|part| &mut part.folder);
    for path in parts.chain([&mut layout.folder]) {
        if let Some(in_tree) = path {
            let part = tree.top.join(in_tree);
            let is_named = files::resolve(&part) == files::resolve(folder);
            let relative = files::relative_path(folder, &part);
            *path = inner_folder(relative.to_str()).filter(|_| !is_named);
        }
    }
    Ok(layout)
}

/// The user may have named the package's folder in a monorepo, or a link to it. The monorepo's other
/// folders then count too. Returns the monorepo, and the package's folder in it.
fn around(folder: &Path, homes: &[&Home]) -> Result<Option<(Checkout, Option<String>)>> {
    for folder in [folder, &files::resolve(folder)] {
        for home in homes {
            let inner = home.main.folder.as_deref().map(Path::new);
            let inner = inner.filter(|inner| folder.ends_with(inner));
            let Some(top) = inner.and_then(|it| folder.ancestors().nth(it.iter().count())) else {
                continue;
            };
            // An unpacked archive of the monorepo is known only by those other folders.
            let mut siblings = home.siblings.iter().filter_map(|it| it.folder.as_ref());
            if top.join(".git").exists() || siblings.any(|it| top.join(it).is_dir()) {
                let tree = Checkout { top: top.into() };
                return Ok(Some((tree, home.main.folder.clone())));
            }
        }
    }
    Ok(None)
}

impl Checkout {
    /// Absent if the whole tree is the package.
    fn main_folder(&self, name: &str, homes: &[&Home]) -> Result<Option<String>> {
        if let Some(home) = layout::home_in(self, homes)? {
            return Ok(home.main.folder.clone());
        }
        let folders = homes.iter().filter_map(|home| home.main.folder.as_deref());
        for folder in BTreeSet::from_iter(folders) {
            ensure!(
                !self.tracks(folder)?,
                diagnostic!("{folder}, the folder of {name}, is not checked out in {self}").hint(
                    format!("in a sparse checkout, `git sparse-checkout add {folder}` adds it")
                )
            );
        }
        if let Some(folder) = layout::lacked_folder(self, homes)? {
            event::warn(format!(
                "{self} has no {folder}, so all of it is taken for the source of {name}"
            ));
        }
        Ok(None)
    }

    fn tracks(&self, folder: &str) -> Result<bool> {
        if !self.top.join(".git").exists() {
            return Ok(false);
        }
        let folder = format!("{folder}/");
        let listing = ["--literal-pathspecs", "ls-files", "-z", "--", &folder];
        Ok(!command::records(&command::in_checkout(&self.top, &listing))?.is_empty())
    }
}

impl fmt::Display for Checkout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.top.display().fmt(f)
    }
}

impl Tree for Checkout {
    fn has_folder(&self, path: &Path) -> Result<bool> {
        let folder = self.top.join(path);
        let is_visible = |child: &PathBuf| !files::name_of(child).starts_with('.');
        Ok(folder.is_dir() && files::children(&folder)?.iter().any(is_visible))
    }

    fn supplies(&self, folder: &Path, inner: &Path) -> Result<bool> {
        if !self.has_folder(&folder.join(inner))? {
            return Ok(false);
        }
        // The files that are there may all be left out, as when git ignores them.
        let listing = Listing::of(&self.top.join(folder), &[])?;
        Ok(listing.files.keys().any(|path| path.starts_with(inner)))
    }

    fn read(&self, path: &Path) -> Result<Option<String>> {
        let file = Some(self.top.join(path)).filter(|file| file.is_file());
        let content = file.map(fs_err::read).transpose()?;
        Ok(content.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    fn submodule(&self, path: &Path) -> Result<Option<Submodule>> {
        let folder = files::resolve(&self.top.join(path));
        let mut above = folder.ancestors().skip(1);
        let Some(top) = above.find(|it| it.join(".git").exists()) else {
            return Ok(None);
        };
        let git = |args: &[&str]| -> Result<Vec<String>> {
            let records = command::records(&command::in_checkout(top, args))?;
            Ok(records
                .iter()
                .map(|it| String::from_utf8_lossy(it).into())
                .collect())
        };
        let path = folder.strip_prefix(top)?;
        let name = path.to_string_lossy();
        let entries = git(&[
            "--literal-pathspecs",
            "ls-files",
            "-z",
            "--stage",
            "--",
            &name,
        ])?;
        let commit = entries.iter().find_map(|entry| {
            let about = entry.strip_suffix(&format!("\t{name}"))?;
            about
                .strip_prefix(SUBMODULE_MODE)?
                .split_whitespace()
                .next()
        });
        let Some(commit) = commit else {
            return Ok(None);
        };
        let origin = git(&["config", "-z", "--default=", "--get", "remote.origin.url"])?.pop();
        Ok(Some(Submodule {
            commit: commit.into(),
            path: path.into(),
            settings: self.read(&top.join(".gitmodules"))?.unwrap_or_default(),
            parent_url: origin.unwrap_or(top.display().to_string()),
        }))
    }
}
