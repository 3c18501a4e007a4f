//! All the recipes that a command can see. Each is read when first asked for.

use super::{
    inherit,
    merged::Recipe,
    releases::Releases,
    schema::{OptionSpec, RUN_TESTS, RecipeFile},
    side_files::RECIPES,
    validate,
    value::Value,
};
use crate::{
    diagnostic::{Diagnostic, Hint, rocbuild, suggest},
    document::{Document, Place, SearchPath},
};
use anyhow::{Result, bail};
use once_cell::unsync::OnceCell;
use std::{cell::RefCell, collections::HashMap, path::PathBuf, sync::Arc};

const MAX_ANCESTORS: usize = 16;

#[derive(Clone)]
pub struct Catalog {
    search_path: SearchPath,
    /// Parts of recipes, which exist only to be inherited.
    bases: SearchPath,
    release_files: SearchPath,
    releases: OnceCell<Releases>,
    loaded: RefCell<HashMap<String, Arc<Recipe>>>,
}

impl Catalog {
    pub fn new(folders: &[PathBuf]) -> Result<Self> {
        let subfolder = |label, name| {
            let mut own: Vec<_> = folders.iter().map(|folder| folder.join(name)).collect();
            own.retain(|folder| folder.is_dir());
            SearchPath::new(label, RECIPES.get_dir(name).expect("built in"), &own)
        };
        Ok(Self {
            search_path: SearchPath::new("recipes", &RECIPES, folders)?,
            bases: subfolder("recipes/bases", "bases")?,
            release_files: subfolder("recipes/releases", "releases")?,
            releases: OnceCell::new(),
            loaded: RefCell::default(),
        })
    }

    pub fn releases(&self) -> Result<&Releases> {
        self.releases
            .get_or_try_init(|| Releases::read(&self.release_files))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.search_path.names()
    }

    /// A recipe that cannot be read is an error only in a plan that needs it.
    pub fn readable(&self) -> impl Iterator<Item = Arc<Recipe>> {
        self.names().filter_map(|name| self.get(name).ok())
    }

    pub fn bases(&self) -> impl Iterator<Item = Result<Recipe>> {
        self.bases
            .names()
            .filter_map(|name| self.base(name).transpose())
    }

    fn base(&self, name: &str) -> Result<Option<Recipe>> {
        let Some(document) = self.bases.read(name)? else {
            return Ok(None);
        };
        let base = self.read_alone(name, document)?;
        if base.package.inherits.is_some() {
            let error = diagnostic!("a base cannot inherit").hint("remove `inherits`");
            return Err(base.document().error_at(&["package", "inherits"], error));
        }
        Ok(Some(base))
    }

    pub fn has(&self, name: &str) -> bool {
        self.search_path.has(name)
    }

    /// The error for a name that no recipe has.
    pub fn unknown(&self, name: &str) -> Diagnostic {
        let otherwise = Hint::run(
            "{} shows the recipes, and `--recipes DIR` adds your own",
            rocbuild("list"),
        );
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

    /// Reads a text in place of the recipe's top file, such as an edit that is about to be saved.
    pub fn read(&self, name: &str, document: Arc<Document>) -> Result<Recipe> {
        self.assemble(name, document, 0, &mut Vec::new())
    }

    /// Reads a text as if it lay over the recipe's files.
    pub fn read_overlay(&self, name: &str, document: Arc<Document>) -> Result<Recipe> {
        let mut catalog = self.clone();
        catalog.search_path.push(name, document.clone());
        catalog.read(name, document)
    }

    /// `depth` is how many files of the same name lie over this one.
    fn assemble(
        &self,
        name: &str,
        document: Arc<Document>,
        depth: usize,
        children: &mut Vec<String>,
    ) -> Result<Recipe> {
        let mut recipe = self.read_alone(name, document)?;
        for file in recipe.package.include.clone() {
            let part = self.read_alone(name, recipe.included(&file)?)?;
            recipe = inherit::include(recipe, part)?;
        }
        let parent = recipe.package.inherits.clone();
        let refuse = |message| {
            Err(recipe
                .document()
                .error_at(&["package", "inherits"], message))
        };
        match parent.as_deref() {
            None => validate::dropped_dependencies(&recipe, None)?,
            Some(parent) if parent == name => {
                let Some(beneath) = self.search_path.read_beneath(name, depth + 1)? else {
                    return refuse(
                        diagnostic!("{name} inherits in a circle: no other recipe has its name")
                            .hint("to extend a recipe, put this file in a later --recipes folder"),
                    );
                };
                let original = self.assemble(name, beneath, depth + 1, children)?;
                recipe = inherit::extend(original, recipe)?;
            }
            Some(parent) if self.has(parent) => {
                children.push(name.to_owned());
                if children.iter().any(|child| child == parent) || children.len() > MAX_ANCESTORS {
                    let chain = children.join(" -> ");
                    return refuse(diagnostic!("recipes inherit in a circle, or more than {MAX_ANCESTORS} deep: {chain} -> {parent}").hint("remove one `inherits`"));
                }
                recipe = inherit::child_of(self.load(parent, children)?.as_ref().clone(), recipe)?;
            }
            Some(parent) => {
                let Some(base) = self.base(parent)? else {
                    let known = self.names().chain(self.bases.names());
                    let hint =
                        suggest::did_you_mean(parent, known, "name a recipe, or a file in bases/");
                    return refuse(diagnostic!("there is no recipe `{parent}`").hint(hint));
                };
                recipe = inherit::on_base(base, recipe)?;
            }
        }
        recipe.completed()
    }

    /// One file, without what it inherits.
    fn read_alone(&self, name: &str, document: Arc<Document>) -> Result<Recipe> {
        let mut recipe = Recipe::alone(name, document.parse()?, document.clone())?;
        if !recipe.release_source.is_empty() {
            self.releases()?.add_versions(&mut recipe.file, &document)?;
        }
        Ok(recipe)
    }
}

impl Recipe {
    /// A recipe that inherits nothing, from values that `document` holds in another form.
    pub fn from_values(name: &str, file: RecipeFile, document: Arc<Document>) -> Result<Self> {
        Self::alone(name, file, document)?.completed()
    }

    /// One file, checked as far as that is possible without what it inherits.
    fn alone(name: &str, mut file: RecipeFile, document: Arc<Document>) -> Result<Self> {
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
        validate::file(name, &file, &document)?;
        Ok(Self {
            file,
            documents: vec![document],
            ancestors: Vec::new(),
            is_changed_by_overlay: false,
        })
    }

    /// Adds the option that runs upstream's tests, and checks the whole recipe.
    fn completed(mut self) -> Result<Self> {
        if !self.build.test.is_empty() {
            let option = OptionSpec {
                help: Some("Run upstream's tests during the build".into()),
                ..OptionSpec::new(Value::Boolean(false))
            };
            self.file.options.entry(RUN_TESTS.into()).or_insert(option);
        }
        validate::whole(&self)?;
        Ok(self)
    }
}
