//! Turns a profile's `release` into a version for each package of that release.

use super::schema::{ProfileFile, VersionChoice};
use crate::{
    document::{Document, shorthand::Entry},
    recipe::{Catalog, Version},
};
use anyhow::Result;
use std::{cell::OnceCell, path::PathBuf};

pub struct ReleaseVersions {
    recipe_folders: Vec<PathBuf>,
    /// The user's catalog, then the built-in one: a user's copy of a recipe still follows releases.
    catalogs: OnceCell<[Catalog; 2]>,
}

impl ReleaseVersions {
    pub fn new(recipe_folders: &[PathBuf]) -> Self {
        Self {
            recipe_folders: recipe_folders.to_vec(),
            catalogs: OnceCell::new(),
        }
    }

    fn catalogs(&self) -> Result<&[Catalog; 2]> {
        if let Some(catalogs) = self.catalogs.get() {
            return Ok(catalogs);
        }
        let catalogs = [Catalog::new(&self.recipe_folders)?, Catalog::new(&[])?];
        Ok(self.catalogs.get_or_init(|| catalogs))
    }

    pub fn has(&self, release: &Version) -> Result<bool> {
        Ok(self.catalogs()?[0].releases()?.has(release))
    }

    pub fn add_to(&self, file: &mut ProfileFile, document: &Document) -> Result<()> {
        let Some(release) = &file.release else {
            return Ok(());
        };
        if !self.has(release)? {
            let error = diagnostic!("there is no release {release}").hint(format!(
                "give all three numbers, or add releases/{release}.toml to a --recipes folder"
            ));
            return Err(document.error_at(&["release"], error));
        }
        for catalog in self.catalogs()? {
            for name in catalog.names() {
                // A broken recipe is reported when a plan needs it. A child follows its parent.
                if !file.versions.contains_key(name)
                    && let Ok(recipe) = catalog.get(name)
                    && recipe.ancestors.is_empty()
                    && !recipe.release_source.is_empty()
                    && recipe.versions.contains_key(release)
                {
                    let choice = VersionChoice {
                        debian: release.clone(),
                        upstream: release.clone(),
                    };
                    file.versions.insert(name.to_owned(), Entry(choice));
                }
            }
        }
        Ok(())
    }
}
