//! All the recipes that a command can see. Each is read when first asked for.

use super::{inherit, merged::Recipe, schema::RecipeFile, validate};
use crate::{
    diagnostic::Diagnostic,
    document::{Document, Place, SearchPath},
    suggest,
};
use anyhow::{Result, bail};
use include_dir::{Dir, include_dir};
use std::{cell::RefCell, collections::HashMap, path::PathBuf, sync::Arc};

static RECIPES: Dir = include_dir!("$CARGO_MANIFEST_DIR/recipes");

const MAX_ANCESTORS: usize = 16;

#[derive(Clone)]
pub struct Catalog {
    search_path: SearchPath,
    loaded: RefCell<HashMap<String, Arc<Recipe>>>,
}

impl Catalog {
    pub fn new(folders: &[PathBuf]) -> Result<Self> {
        Ok(Self {
            search_path: SearchPath::new("recipes", &RECIPES, folders)?,
            loaded: RefCell::default(),
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.search_path.names()
    }

    pub fn has(&self, name: &str) -> bool {
        self.search_path.has(name)
    }

    /// The error for a name that no recipe has.
    pub fn unknown(&self, name: &str) -> Diagnostic {
        let otherwise = "`rocbuild list` shows the recipes, and `--recipes DIR` adds your own";
        diagnostic!("there is no recipe `{name}`").hint(suggest::did_you_mean(
            name,
            self.names(),
            otherwise,
        ))
    }

    pub fn get(&self, name: &str) -> Result<Arc<Recipe>> {
        self.load(name, &mut Vec::new())
    }

    /// `children` are the recipes being loaded that inherit from this one.
    fn load(&self, name: &str, children: &mut Vec<String>) -> Result<Arc<Recipe>> {
        if let Some(recipe) = self.loaded.borrow().get(name) {
            return Ok(recipe.clone());
        }
        let Some(document) = self.search_path.read(name)? else {
            bail!(self.unknown(name))
        };
        let recipe = Arc::new(self.assemble(name, document, 0, children)?);
        self.loaded
            .borrow_mut()
            .insert(name.to_owned(), recipe.clone());
        Ok(recipe)
    }

    /// Reads a text that is not on the search path, such as an edit that is about to be saved.
    pub fn read(&self, name: &str, document: Arc<Document>) -> Result<Recipe> {
        self.assemble(name, document, 0, &mut Vec::new())
    }

    /// Puts a lock's recipe in place of the one with its name. `patches` are the texts of its patches.
    pub fn carry(
        &mut self,
        name: &str,
        document: Arc<Document>,
        patches: Vec<Vec<u8>>,
    ) -> Result<()> {
        let mut recipe = self.read(name, document.clone())?;
        for (patch, text) in recipe.file.patch.iter_mut().zip(patches) {
            patch.text = Some(text);
        }
        // What a version offers does not change with its recipe, so locks leave it out.
        recipe.file.api = self.get(name).ok().and_then(|current| current.api.clone());
        self.search_path.push(name, document);
        self.loaded
            .get_mut()
            .insert(name.to_owned(), Arc::new(recipe));
        Ok(())
    }

    /// `depth` is how many files of the same name lie over this one.
    fn assemble(
        &self,
        name: &str,
        document: Arc<Document>,
        depth: usize,
        children: &mut Vec<String>,
    ) -> Result<Recipe> {
        let mut file = parse(name, &document)?;
        let mut documents = vec![document];
        if file.package.inherits.as_deref() == Some(name) {
            let Some(beneath) = self.search_path.read_beneath(name, depth + 1)? else {
                let error =
                    diagnostic!("{name} inherits in a circle: no other recipe has its name")
                        .hint("to extend a recipe, put this file in a later --recipes folder");
                return Err(documents[0].error_at(&["package", "inherits"], error));
            };
            let original = self.assemble(name, beneath, depth + 1, children)?;
            file = inherit::extend(original.file, file);
            documents.extend(original.documents);
        } else if let Some(parent) = file.package.inherits.clone() {
            let refuse = |message| Err(documents[0].error_at(&["package", "inherits"], message));
            children.push(name.to_owned());
            if children.contains(&parent) || children.len() > MAX_ANCESTORS {
                let chain = children.join(" -> ");
                return refuse(diagnostic!("recipes inherit in a circle, or more than {MAX_ANCESTORS} deep: {chain} -> {parent}").hint("remove one `inherits`"));
            }
            if !self.has(&parent) {
                return refuse(self.unknown(&parent));
            }
            let parent = self.load(&parent, children)?;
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
