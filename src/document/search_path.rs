//! The built-in recipes or profiles, and the user's folders, whose files override them.

use super::file::Document;
use crate::files;
use anyhow::{Result, ensure};
use include_dir::Dir;
use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

#[derive(Clone)]
enum Item {
    BuiltIn(&'static str),
    File(PathBuf),
    Given(Arc<Document>),
}

#[derive(Clone)]
pub struct SearchPath {
    /// The built-in folder. "recipes" and "profiles" are also the names of their flags.
    kind: &'static str,
    /// The files of each name. A later file overrides an earlier one.
    items: BTreeMap<String, Vec<Item>>,
}

impl SearchPath {
    /// Lists the files without reading them. Later folders win.
    pub fn new(kind: &'static str, built_in: &'static Dir, folders: &[PathBuf]) -> Result<Self> {
        let mut items = BTreeMap::<_, Vec<_>>::new();
        for file in built_in.files() {
            if let (Some(name), Some(text)) = (stem(file.path()), file.contents_utf8()) {
                items.entry(name).or_default().push(Item::BuiltIn(text));
            }
        }
        for folder in folders {
            ensure!(
                folder.is_dir(),
                "--{kind} {}: no such folder",
                folder.display()
            );
            for path in files::children(folder)? {
                if let Some(name) = stem(&path) {
                    items.entry(name).or_default().push(Item::File(path));
                }
            }
        }
        Ok(Self { kind, items })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.items.keys().map(String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.items.contains_key(name)
    }

    /// Adds a document that overrides all others of this name.
    pub fn push(&mut self, name: &str, document: Arc<Document>) {
        let items = self.items.entry(name.to_owned()).or_default();
        items.push(Item::Given(document));
    }

    pub fn read(&self, name: &str) -> Result<Option<Arc<Document>>> {
        self.read_beneath(name, 0)
    }

    /// Every file of this name, in rising order of precedence.
    pub fn read_all(&self, name: &str) -> Result<Vec<Arc<Document>>> {
        let mut documents = Vec::new();
        while let Some(document) = self.read_beneath(name, documents.len())? {
            documents.insert(0, document);
        }
        Ok(documents)
    }

    /// The file of this name that `depth` other files override. Depth 0 is the file in effect.
    pub fn read_beneath(&self, name: &str, depth: usize) -> Result<Option<Arc<Document>>> {
        match self
            .items
            .get(name)
            .and_then(|items| items.iter().rev().nth(depth))
        {
            None => Ok(None),
            Some(Item::Given(document)) => Ok(Some(document.clone())),
            Some(Item::File(path)) => Ok(Some(Document::read(path)?)),
            Some(Item::BuiltIn(text)) => {
                let label = format!("<built-in>/{}/{name}.toml", self.kind);
                Ok(Some(Document::new(label, None, text)))
            }
        }
    }
}

/// The name of a TOML file. Hidden files are skipped, since editors leave locks and backups.
fn stem(path: &std::path::Path) -> Option<String> {
    let name = files::name_of(path);
    name.strip_suffix(".toml")
        .filter(|stem| !stem.starts_with('.'))
        .map(str::to_owned)
}
