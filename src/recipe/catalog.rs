//! All the recipes that a command can see. Each is read when first asked for.

use super::{Recipe, inherit, schema::RecipeFile, validate};
use crate::{
    document::{Document, Place, shelf::Shelf},
    suggest,
};
use anyhow::{Result, bail};
use include_dir::{Dir, include_dir};
use std::{cell::RefCell, collections::HashMap, path::PathBuf, sync::Arc};

static RECIPES: Dir = include_dir!("$CARGO_MANIFEST_DIR/recipes");
static PATCHES: Dir = include_dir!("$CARGO_MANIFEST_DIR/patches");

const MAX_ANCESTORS: usize = 16;

pub struct Catalog {
    shelf: Shelf,
    loaded: RefCell<HashMap<String, Arc<Recipe>>>,
}

impl Catalog {
    pub fn new(folders: &[PathBuf]) -> Result<Self> {
        Ok(Self {
            shelf: Shelf::new("recipes", &RECIPES, folders)?,
            loaded: RefCell::default(),
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.shelf.names()
    }

    pub fn has(&self, name: &str) -> bool {
        self.shelf.has(name)
    }

    /// The message for a name that no recipe has.
    pub fn unknown(&self, name: &str) -> String {
        let otherwise = "`rocbuild list` shows the recipes, and `--recipes DIR` adds your own";
        format!(
            "there is no recipe `{name}`\n{}",
            suggest::hint(name, self.names(), otherwise)
        )
    }

    pub fn get(&self, name: &str) -> Result<Arc<Recipe>> {
        self.load(name, &mut Vec::new())
    }

    fn load(&self, name: &str, heirs: &mut Vec<String>) -> Result<Arc<Recipe>> {
        if let Some(recipe) = self.loaded.borrow().get(name) {
            return Ok(recipe.clone());
        }
        let Some(document) = self.shelf.read(name)? else {
            bail!(self.unknown(name))
        };
        let recipe = Arc::new(self.assemble(name, document, heirs)?);
        self.loaded
            .borrow_mut()
            .insert(name.to_owned(), recipe.clone());
        Ok(recipe)
    }

    /// Reads a text that is not on the shelf, such as an edit that is about to be saved.
    pub fn read(&self, name: &str, document: Arc<Document>) -> Result<Recipe> {
        self.assemble(name, document, &mut Vec::new())
    }

    fn assemble(
        &self,
        name: &str,
        document: Arc<Document>,
        heirs: &mut Vec<String>,
    ) -> Result<Recipe> {
        let mut file = parse(name, &document)?;
        let mut documents = vec![document];
        if let Some(parent) = file.package.inherits.clone() {
            let refuse = |message| Err(documents[0].error_at(&["package", "inherits"], message));
            heirs.push(name.to_owned());
            if heirs.contains(&parent) || heirs.len() > MAX_ANCESTORS {
                return refuse(format!(
                    "recipes inherit in a circle, or more than {MAX_ANCESTORS} deep: {} -> {parent}\nhint: remove one `inherits`",
                    heirs.join(" -> ")
                ));
            }
            if !self.has(&parent) {
                return refuse(self.unknown(&parent));
            }
            let parent = self.load(&parent, heirs)?;
            file = inherit::merge(parent.file.clone(), file);
            documents.extend(parent.documents.iter().cloned());
        }
        let recipe = Recipe { file, documents };
        validate::whole(&recipe)?;
        Ok(recipe)
    }
}

fn parse(name: &str, document: &Arc<Document>) -> Result<RecipeFile> {
    let mut file: RecipeFile = document.parse()?;
    let place = |list, index| {
        Some(Place {
            document: document.clone(),
            list,
            index,
        })
    };
    for (index, patch) in file.patch.iter_mut().enumerate() {
        patch.place = place("patch", index);
    }
    for (index, substitute) in file.substitute.iter_mut().enumerate() {
        substitute.place = place("substitute", index);
    }
    validate::file(name, &file, document)?;
    Ok(file)
}

/// The text of the patch that the recipe names at `place`.
pub fn read_patch(name: &str, place: &Place) -> Result<Vec<u8>> {
    let folder = place
        .document
        .path
        .as_deref()
        .and_then(|path| path.parent());
    let own = folder
        .into_iter()
        .flat_map(|f| [f.join("patches"), f.join("../patches")]);
    if let Some(path) = own
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
    {
        return Ok(fs_err::read(path)?);
    }
    let missing = || {
        let hint = "hint: put it in a `patches` folder inside or beside the recipe's folder";
        place.error("file", format!("there is no patch `{name}`\n{hint}"))
    };
    PATCHES
        .get_file(name)
        .map(|file| file.contents().to_vec())
        .ok_or_else(missing)
}
