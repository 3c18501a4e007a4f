//! What one build gave.

use super::{
    interpreter,
    manifest::{self, Manifest},
};
use crate::{digest::key::OutputId, files};
use anyhow::Result;
use fs_err as fs;
use std::{
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// A tree of files with its description.
pub struct Output {
    pub tree: PathBuf,
    pub manifest: Manifest,
}

impl Output {
    /// The content of a text file, naming `prefix` in place of the prefix that it was built for.
    pub fn relocated(&self, name: &str, prefix: &Path) -> Result<Vec<u8>> {
        let content = fs::read(self.tree.join(name))?;
        let relocate = |content: Vec<u8>| {
            let (old, new) = (
                self.manifest.prefix.as_bytes(),
                prefix.as_os_str().as_bytes(),
            );
            files::replace_literal(&content, old, new).unwrap_or(content)
        };
        let relocated = relocate(content);
        Ok(match interpreter::is_cut_off(&relocated, prefix) {
            true => relocate(self.with_relative_interpreter(name)?),
            false => relocated,
        })
    }

    /// The content of a text file, with a `#!` line that works in a prefix of any length.
    pub fn with_relative_interpreter(&self, name: &str) -> Result<Vec<u8>> {
        let content = fs::read(self.tree.join(name))?;
        Ok(interpreter::made_relative(&content, name, &self.manifest.prefix).unwrap_or(content))
    }

    /// Rehashes the tree, and says how it is no longer the output called `id`.
    pub fn damage(&self, id: OutputId) -> Result<Vec<String>> {
        let (entries, relocate) = manifest::survey(&self.tree, &self.manifest.prefix)?;
        let changes = manifest::differences(&self.manifest.entries, &entries);
        // The id does not cover the list of files to relocate, so that is checked against the tree.
        let wrong_list = changes.is_empty() && relocate != self.manifest.relocate;
        if self.manifest.digest() != id || wrong_list {
            return Ok(vec!["its manifest was changed".into()]);
        }
        Ok(changes.iter().map(ToString::to_string).collect())
    }
}
