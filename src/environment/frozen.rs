//! `PREFIX@N`: a generation as an environment of its own, which never changes.
//!
//! A generation's own tree would not do for this, since its scripts and CMake files name the prefix,
//! and so lead to whichever generation is current.

use super::{Environment, generation::Generation};
use crate::{store::Store, text::listed};
use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};

/// The parts of `PREFIX@N`, unless that path exists. `@N` alone has no prefix.
pub fn split_generation(path: &Path) -> (Option<PathBuf>, Option<u32>) {
    if !path.exists()
        && let Some((prefix, number)) = path.to_str().and_then(|text| text.rsplit_once('@'))
        && let Ok(number) = number.parse()
    {
        return ((!prefix.is_empty()).then(|| prefix.into()), Some(number));
    }
    (Some(path.to_owned()), None)
}

impl Environment {
    pub(super) fn frozen_prefix(&self, number: u32) -> PathBuf {
        let mut prefix = self.prefix.clone().into_os_string();
        prefix.push(format!("@{number}"));
        prefix.into()
    }

    /// A generation that the user named.
    pub fn named_generation(&self, number: u32) -> Result<Generation> {
        self.open()?;
        let numbers = self.numbers()?;
        ensure!(
            numbers.contains(&number),
            diagnostic!("{} has no generation {number}", self.prefix.display())
                .hint(format!("the generations are {}", listed(numbers)))
        );
        self.generation(number)
    }

    /// The environment `PREFIX@N`, which is made if it does not exist.
    pub fn freeze(&self, number: u32, store: Store) -> Result<Self> {
        let mut frozen = Self::at(store.root, Some(&self.frozen_prefix(number)))?;
        frozen.command.clone_from(&self.command);
        if frozen.current()?.is_some() {
            return Ok(frozen);
        }
        let _root_lock = store.root.begin_work()?;
        let mut generation = self.named_generation(number)?;
        self.warn_of_hidden_files(number, &generation, store, &mut Default::default());
        generation.prefix.clone_from(&frozen.prefix);
        generation.frozen_from = Some(number);
        frozen.change_even_if_frozen(store, |copy| {
            *copy = generation;
            Ok(())
        })?;
        Ok(frozen)
    }

    pub(super) fn ensure_not_frozen(&self) -> Result<()> {
        let is_frozen = match (self.current()?, split_generation(&self.prefix)) {
            (Some(number), _) => self.generation(number)?.frozen_from.is_some(),
            (None, (Some(prefix), Some(_))) => super::is_environment(&prefix),
            (None, _) => false,
        };
        ensure!(
            !is_frozen,
            diagnostic!(
                "{} stands for one generation, which never changes",
                self.prefix.display()
            )
            .hint("name the prefix without its @N")
        );
        Ok(())
    }
}
