//! Turns a profile's `release` into a version for each package of that release.

use super::schema::{ProfileFile, VersionChoice};
use crate::{
    document::{Document, shorthand::Entry},
    recipe::{Catalog, Version},
};
use anyhow::Result;
use once_cell::unsync::OnceCell;
use std::path::PathBuf;

pub struct ReleaseVersions {
    recipe_folders: Vec<PathBuf>,
    /// The user's catalog, then the built-in one: a user's copy of a recipe still follows releases.
    catalogs: OnceCell<Vec<Catalog>>,
}

impl ReleaseVersions {
    pub fn new(recipe_folders: &[PathBuf]) -> Self {
        Self {
            recipe_folders: recipe_folders.to_vec(),
            catalogs: OnceCell::new(),
        }
    }

    fn catalogs(&self) -> Result<&Vec<Catalog>> {
        self.catalogs.get_or_try_init(|| {
            let mut catalogs = vec![Catalog::new(&self.recipe_folders)?];
            if !self.recipe_folders.is_empty() {
                catalogs.push(Catalog::new(&[])?);
            }
            Ok(catalogs)
        })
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
        for recipe in self.catalogs()?.iter().flat_map(Catalog::readable) {
            // A child follows its parent.
            if recipe.ancestors.is_empty()
                && !recipe.release_source.is_empty()
                && recipe.versions.contains_key(release)
            {
                file.versions
                    .entry(recipe.name().to_owned())
                    .or_insert(Entry(VersionChoice::same(release)));
            }
        }
        Ok(())
    }
}
