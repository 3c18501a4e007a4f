//! Finds the files that a recipe's test names.

use super::Recipe;
use anyhow::Result;
use include_dir::{Dir, include_dir};
use std::path::Path;

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/recipes/tests");

impl Recipe {
    /// The user's own file wins.
    pub fn read_test_file(&self, name: &str) -> Result<Vec<u8>> {
        let paths = self
            .documents
            .iter()
            .filter_map(|document| document.path.as_deref());
        for folder in paths.filter_map(Path::parent) {
            let path = folder.join("tests").join(name);
            if path.is_file() {
                return Ok(fs_err::read(path)?);
            }
        }
        let Some(file) = BUILT_IN.get_file(name) else {
            let error = diagnostic!("there is no test file `{name}`")
                .hint("put it in a `tests` folder in the recipe's folder");
            return Err(self.error_on(name, error));
        };
        Ok(file.contents().to_vec())
    }
}
