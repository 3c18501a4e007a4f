//! Makes a damaged output whole from the sound files that are left, with no build.

use super::{
    Output, Store,
    compare::Digests,
    manifest::{self, Entry, Manifest},
};
use crate::{
    digest::{Digest, key::OutputId},
    files,
    root::{Isolation, state},
};
use anyhow::Result;
use fs_err as fs;
use std::path::{Path, PathBuf};

impl Store<'_> {
    /// Looks for each file in the output's own tree, and then in `others`. Returns whether it found all.
    pub fn salvage(&self, id: OutputId, others: &[PathBuf]) -> Result<bool> {
        let manifest = state::read_if_sound::<Manifest>(&self.manifest_path(id))?;
        let Some(manifest) = manifest.filter(|manifest| manifest.digest() == id) else {
            return Ok(false);
        };
        let scratch = self.root.scratch()?;
        let tree = scratch.path().join("tree");
        fs::create_dir(&tree)?;
        let own = self.tree(id);
        let mut digests = Digests::default();
        for (name, entry) in &manifest.entries {
            let to = tree.join(name);
            let (digest, mode) = match entry {
                Entry::File(digest) => (*digest, 0o444),
                Entry::Program(digest) => (*digest, 0o555),
                Entry::Folder => {
                    fs::create_dir(to)?;
                    continue;
                }
                Entry::Link(target) => {
                    fs::os::unix::fs::symlink(target, to)?;
                    continue;
                }
            };
            let is_sound = |path: &PathBuf| {
                let mut either_mode = [Entry::File(digest), Entry::Program(digest)].into_iter();
                either_mode.any(|entry| digests.change_of(path, &entry).is_none())
            };
            let Some(from) = [&own]
                .into_iter()
                .chain(others)
                .map(|tree| tree.join(name))
                .find(is_sound)
            else {
                return Ok(false);
            };
            files::link_or_copy(&from, &to)?;
            files::set_mode(&to, mode)?;
        }
        let sealed = Manifest::seal(&tree, manifest.prefix.as_ref(), manifest.isolation)?;
        // The id covers neither the prefix nor the list of files to relocate. If the two disagree,
        // there is no telling which of them is damaged.
        if sealed.relocate != manifest.relocate {
            return Ok(false);
        }
        self.condemn(id)?;
        self.publish(&Output {
            tree,
            manifest: sealed,
        })?;
        Ok(true)
    }

    /// Gives a sound tree a new manifest, if it was built for `prefix`. Its isolation is unknown then.
    pub fn describe_again(&self, id: OutputId, prefix: &Path) -> Result<()> {
        let tree = self.tree(id);
        if !tree.is_dir() {
            return Ok(());
        }
        // A build without namespaces is for a prefix inside the root.
        let real_root = files::resolve(self.root.path());
        let (entries, naming_root) = manifest::survey(&tree, &real_root.to_string_lossy())?;
        if OutputId::new(Digest::of_value(&entries)) == id && naming_root.is_empty() {
            let manifest = Manifest::seal(&tree, prefix, Isolation::Environment)?;
            state::write(&self.manifest_path(id), &manifest)?;
            files::remove(&self.condemned_path(id))?;
        }
        Ok(())
    }
}
