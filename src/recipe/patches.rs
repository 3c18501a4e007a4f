//! Finds the patch files that recipes name.

use crate::document::Place;
use anyhow::Result;
use include_dir::{Dir, include_dir};
use std::path::Path;

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/patches");

/// The text of the patch that the recipe names at `place`. The user's own file wins.
pub fn read_patch(name: &str, place: &Place) -> Result<Vec<u8>> {
    if let Some(recipe_folder) = place.document.path.as_deref().and_then(Path::parent) {
        for folder in ["patches", "../patches"] {
            let path = recipe_folder.join(folder).join(name);
            if path.is_file() {
                return Ok(fs_err::read(path)?);
            }
        }
    }
    let Some(file) = BUILT_IN.get_file(name) else {
        let hint = "put it in a `patches` folder inside or beside the recipe's folder";
        return Err(place.error("file", diagnostic!("there is no patch `{name}`").hint(hint)));
    };
    Ok(file.contents().to_vec())
}
