//! Finds the files that a recipe names in its `tests` and `doctor` folders.

use super::{Recipe, catalog::RECIPES};
use anyhow::Result;
use std::path::Path;

impl Recipe {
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
