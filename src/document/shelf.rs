//! The built-in recipes or profiles, with the user's folders laid over them.

use super::Document;
use crate::files;
use anyhow::{Result, ensure};
use include_dir::Dir;
use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

enum Item {
    BuiltIn(&'static str),
    File(PathBuf),
}

pub struct Shelf {
    kind: &'static str,
    items: BTreeMap<String, Item>,
}

impl Shelf {
    /// Lists the files without reading them. Later folders win.
    pub fn new(kind: &'static str, built_in: &'static Dir, folders: &[PathBuf]) -> Result<Self> {
        let mut items = BTreeMap::new();
        for file in built_in.files() {
            if let (Some(name), Some(text)) = (stem(file.path()), file.contents_utf8()) {
                items.insert(name, Item::BuiltIn(text));
            }
        }
        for folder in folders {
            ensure!(
                folder.is_dir(),
                "--{kind} {}: no such folder",
                folder.display()
            );
            for path in files::children(folder)? {
                items.extend(stem(&path).map(|name| (name, Item::File(path))));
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

    pub fn read(&self, name: &str) -> Result<Option<Arc<Document>>> {
        let read = |item: &Item| match item {
            Item::File(path) => Document::read(path),
            Item::BuiltIn(text) => Ok(Document::new(
                format!("<built-in>/{}/{name}.toml", self.kind),
                None,
                text,
            )),
        };
        self.items.get(name).map(read).transpose()
    }
}

/// Hidden files are editors' locks and backups.
fn stem(path: &std::path::Path) -> Option<String> {
    let name = files::name_of(path);
    name.strip_suffix(".toml")
        .filter(|stem| !stem.starts_with('.'))
        .map(str::to_owned)
}
