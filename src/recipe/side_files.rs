//! Finds the files that a recipe includes, and those that it names in its `tests` and `doctor` folders.

use super::merged::Recipe;
use crate::document::Document;
use anyhow::Result;
use include_dir::{Dir, include_dir};
use std::{path::Path, sync::Arc};

pub(super) static RECIPES: Dir = include_dir!("$CARGO_MANIFEST_DIR/recipes");

impl Recipe {
    /// A user's copy of a built-in recipe may go on including the built-in files.
    pub(super) fn included(&self, name: &str) -> Result<Arc<Document>> {
        let folder = self.document().path.as_deref().and_then(Path::parent);
        if let Some(path) = folder
            .map(|folder| folder.join(name))
            .filter(|it| it.is_file())
        {
            return Document::read(&path);
        }
        let Some(text) = RECIPES.get_file(name).and_then(|file| file.contents_utf8()) else {
            let error = diagnostic!("there is no file `{name}`")
                .hint("put it in a subfolder of the recipe's folder, and give its path from there");
            return Err(self.document().error_at(&["package", "include"], error));
        };
        Ok(Document::new(
            format!("<built-in>/recipes/{name}"),
            None,
            text,
        ))
    }

    /// The user's own file wins.
    pub fn read_side_file(&self, subfolder: &str, name: &str) -> Result<Vec<u8>> {
        let relative = Path::new(subfolder).join(name);
        let paths = self
            .documents
            .iter()
            .filter_map(|document| document.path.as_deref());
        for folder in paths.filter_map(Path::parent) {
            let path = folder.join(&relative);
            if path.is_file() {
                return Ok(fs_err::read(path)?);
            }
        }
        let Some(file) = RECIPES.get_file(&relative) else {
            let error = diagnostic!("there is no file `{name}`").hint(format!(
                "put it in a `{subfolder}` folder in the recipe's folder"
            ));
            return Err(self.error_on(name, error));
        };
        Ok(file.contents().to_vec())
    }
}
