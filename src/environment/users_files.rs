//! What someone has added to a generation's tree, or changed in it, by hand.

use super::{Environment, generation::Generation, tree::Contents};
use crate::{
    diagnostic::event,
    files,
    store::{Store, compare::Digests},
    text::listed,
};
use anyhow::Result;
use fs_err as fs;
use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

const MOST_NAMED: usize = 10;

impl Environment {
    fn users_files(
        &self,
        number: u32,
        generation: &Generation,
        store: Store,
        digests: &mut Digests,
    ) -> Result<Vec<PathBuf>> {
        let tree = self.tree(number);
        if !tree.exists() {
            return Ok(Vec::new());
        }
        if let Ok(contents) = Contents::of(generation, store) {
            return contents.users_files(&tree, digests);
        }
        // The manifests cannot be read. All files from the store have one fixed time, so a file
        // with any other time may be a user's.
        let mut paths = Vec::new();
        for (path, kind) in files::walk(&tree)? {
            if kind.is_file() && fs::metadata(tree.join(&path))?.mtime() != files::EPOCH {
                paths.push(path);
            }
        }
        Ok(paths)
    }

    pub(super) fn warn_of_hidden_files(
        &self,
        number: u32,
        generation: &Generation,
        store: Store,
        digests: &mut Digests,
    ) {
        let paths = self
            .users_files(number, generation, store, digests)
            .unwrap_or_default();
        if !paths.is_empty() {
            event::warn(
                diagnostic!(
                    "the new generation lacks what was added or changed by hand: {}",
                    named(&paths)
                )
                .hint(format!("that is still in {}", self.tree(number).display())),
            );
        }
    }

    /// Saves a user's files in a folder beside the generation, which is about to be deleted.
    pub(super) fn rescue_users_files(
        &self,
        number: u32,
        store: Store,
        digests: &mut Digests,
    ) -> Result<()> {
        let paths = self.users_files(number, &self.generation(number)?, store, digests)?;
        if paths.is_empty() {
            return Ok(());
        }
        let folder = self.new_folder(&format!("added-to-{number}"))?;
        event::warn(format!(
            "what was added to generation {number}, or changed in it, is moved to {}: {}",
            folder.display(),
            named(&paths)
        ));
        for name in paths {
            save(&self.tree(number).join(&name), &folder.join(&name))?;
        }
        files::sync_tree(&folder)
    }

    /// A folder beside the generations, with a number added to its name if that is taken.
    pub(super) fn new_folder(&self, name: &str) -> Result<PathBuf> {
        let mut folder = self.home.join(name);
        for number in 2.. {
            if !folder.exists() {
                break;
            }
            folder = self.home.join(format!("{name}-{number}"));
        }
        files::create_durably(&folder)?;
        Ok(folder)
    }
}

/// A regular file is linked or copied, and not moved, since the tree may be in use until it is
/// replaced.
fn save(from: &Path, to: &Path) -> Result<()> {
    files::create_parent(to)?;
    if fs::symlink_metadata(from)?.is_file() {
        return files::link_or_copy(from, to).map(drop);
    }
    files::set_mode(from.parent().unwrap_or(from), 0o755)?;
    Ok(fs::rename(from, to)?)
}

fn named(paths: &[PathBuf]) -> String {
    let names = listed(paths.iter().take(MOST_NAMED).map(|path| path.display()));
    match paths.len().saturating_sub(MOST_NAMED) {
        0 => names,
        rest => format!("{names} and {rest} more"),
    }
}
