//! Finds a package in a local folder, which may be its own or a monorepo's.

use super::{
    folder::Listing,
    git::{SUBMODULE_MODE, command},
    layout::{self, Submodule, Tree},
};
use crate::{
    config::overrides::Layout,
    files,
    recipe::{Recipe, location::inner_folder},
};
use anyhow::Result;
use std::{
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
    // The user may have named the package's folder in a monorepo, whose other folders count too.
    let monorepo = homes.iter().find_map(|home| {
        let inner = Path::new(home.main.folder.as_ref()?);
        let top = folder.ancestors().nth(inner.components().count())?;
        (folder.ends_with(inner) && top.join(".git").exists()).then_some(top)
    });
    let tree = Checkout {
        top: monorepo.unwrap_or(folder).into(),
    };
    let main = match monorepo {
        Some(top) => inner_folder(folder.strip_prefix(top)?.to_str()),
        None => layout::home_in(&tree, &homes)?.and_then(|home| home.main.folder.clone()),
    };
    let mut layout = layout::describe(&tree, recipe, main.as_deref())?;
    let parts = layout.parts.iter_mut().map(|part| &mut part.folder);
    for path in parts.chain([&mut layout.folder]) {
        if let Some(in_tree) = path {
            let relative = files::relative_path(folder, &tree.top.join(in_tree));
            *path = inner_folder(relative.to_str());
        }
    }
    Ok(layout)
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
