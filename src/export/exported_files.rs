//! The files that an export makes.

use crate::files;
use anyhow::{Result, ensure};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

/// Held in memory, so that a refused export writes nothing.
#[derive(Default)]
pub struct ExportedFiles(BTreeMap<String, Vec<u8>>);

impl ExportedFiles {
    pub(super) fn add(&mut self, name: String, content: impl Into<Vec<u8>>) -> Result<()> {
        let content = content.into();
        ensure!(
            self.0.get(&name).is_none_or(|other| *other == content),
            diagnostic!("two different files would be called {name}")
                .hint("rename a patch, or a package in its [packaging] table")
        );
        self.0.insert(name, content);
        Ok(())
    }

    pub fn save(self, folder: &Path) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for (name, content) in self.0 {
            let path = folder.join(name);
            files::write_atomically(&path, content)?;
            paths.push(path);
        }
        Ok(paths)
    }
}
