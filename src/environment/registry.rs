//! A root's list of its environments, including those that are unreachable at the moment.

use super::{Environment, generation::Generation, name_in_root, record_numbers};
use crate::{
    digest::key::OutputId,
    files,
    root::{Area, Root, state},
};
use anyhow::Result;
use fs_err as fs;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

impl Environment {
    /// Every environment that has been made from this root.
    pub fn all(root: &Root) -> Result<Vec<Self>> {
        let own_folder = root.area(Area::Environments);
        let mut prefixes = BTreeSet::from_iter(
            files::children(&own_folder)?
                .into_iter()
                .filter(|path| path.is_symlink()),
        );
        // When a root is moved, the environments inside it move too, but the root's links still
        // name their old paths. Those stale links are skipped.
        let own_ends: Vec<_> = prefixes
            .iter()
            .filter_map(|path| Some(path.strip_prefix(root.path()).ok()?.to_owned()))
            .collect();
        for link in files::children(&root.area(Area::Prefixes))? {
            let prefix = fs::read_link(link)?;
            let has_moved =
                own_ends.iter().any(|end| prefix.ends_with(end)) && !prefix.is_symlink();
            if !has_moved {
                prefixes.insert(prefix);
            }
        }
        // Older releases listed an environment once for each spelling of its prefix.
        let mut environments = BTreeMap::new();
        for prefix in &prefixes {
            let environment = Self::at(root, Some(prefix))?;
            environments.insert(environment.prefix.clone(), environment);
        }
        Ok(environments.into_values().collect())
    }

    fn link_in(&self, root: &Root) -> PathBuf {
        root.area(Area::Prefixes).join(name_in_root(&self.prefix))
    }

    /// Tells `gc` about this environment.
    pub(super) fn register(&self, root: &Root) -> Result<()> {
        let link = self.link_in(root);
        if !link.is_symlink() {
            let folder = root.area(Area::Prefixes);
            files::create_durably(&folder)?;
            fs::os::unix::fs::symlink(&self.prefix, link)?;
            files::sync_folder(&folder)?;
        }
        // Makes any missing copies of records. Older releases made none, and after a root is moved,
        // the copies are in a folder that is named after the old prefix.
        for number in self.numbers()? {
            if !self.copy_path(number).exists()
                && let Ok(generation) = self.generation(number)
            {
                state::write(&self.copy_path(number), &generation)?;
            }
        }
        Ok(())
    }

    pub(super) fn unregister(&self, root: &Root) -> Result<()> {
        files::remove(&self.copies)?;
        files::remove(&self.link_in(root))
    }

    /// Whether the generations cannot be read, but may still exist. A folder that was deleted looks
    /// the same as a folder that was moved or is not mounted.
    pub(super) fn is_out_of_reach(&self) -> bool {
        match std::fs::read_dir(&self.home) {
            Ok(_) => false,
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => true,
            Err(_) => {
                let had_generations =
                    record_numbers(&self.copies).is_ok_and(|numbers| !numbers.is_empty());
                had_generations || !self.home.parent().is_some_and(Path::exists)
            }
        }
    }

    pub(super) fn copy_of(&self, number: u32) -> Result<Option<Generation>> {
        state::read_if_sound(&self.copy_path(number))
    }

    /// The outputs that the generations use, according to the root's copies of their records.
    pub(super) fn last_known_outputs(&self) -> Result<BTreeSet<OutputId>> {
        let mut outputs = BTreeSet::new();
        for number in record_numbers(&self.copies)? {
            outputs.extend(
                self.copy_of(number)?
                    .iter()
                    .flat_map(Generation::output_ids),
            );
        }
        Ok(outputs)
    }
}
