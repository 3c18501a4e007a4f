//! The files that an export makes.

use crate::{digest::Digest, files};
use anyhow::{Result, ensure};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

/// Held in memory, so that a refused export writes nothing.
#[derive(Default)]
pub struct ExportedFiles(BTreeMap<String, Content>);

#[derive(PartialEq)]
enum Content {
    Bytes(Vec<u8>),
    /// A file of the download cache, which may be too large to hold.
    CopyOf(PathBuf),
}

impl ExportedFiles {
    pub(super) fn add(&mut self, name: String, content: impl Into<Vec<u8>>) -> Result<()> {
        self.insert(name, Content::Bytes(content.into()))
    }

    pub(super) fn add_copy(&mut self, name: String, of: &Path) -> Result<()> {
        self.insert(name, Content::CopyOf(of.to_owned()))
    }

    fn insert(&mut self, name: String, content: Content) -> Result<()> {
        ensure!(
            self.0.get(&name).is_none_or(|other| *other == content),
            diagnostic!("two different files would be called {name}")
                .hint("rename a patch, or a package in its [packaging] table")
        );
        self.0.insert(name, content);
        Ok(())
    }

    pub fn save(self, folder: &Path) -> Result<Vec<PathBuf>> {
        // An earlier export into this folder may use another archive of the same name.
        for (name, content) in &self.0 {
            let path = folder.join(name);
            if let Content::CopyOf(file) = content
                && path.exists()
            {
                ensure!(
                    Digest::of_file(&path)? == Digest::of_file(file)?,
                    diagnostic!("{} is there already, with other content", path.display())
                        .hint("remove it, give another --out, or export the packages together")
                );
            }
        }
        let mut paths = Vec::new();
        for (name, content) in self.0 {
            let path = folder.join(name);
            match content {
                Content::Bytes(bytes) => files::write_atomically(&path, bytes)?,
                Content::CopyOf(file) => files::write_atomically(&path, &*files::map(&file)?)?,
            }
            paths.push(path);
        }
        Ok(paths)
    }
}
