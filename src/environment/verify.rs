//! Rehashes the store and the environments, and has the steps that repair them.
//!
//! A repair calls `inspect`, then `discard`. Then, for each of `generations`, it brings the
//! `lost_members` back into the store, and calls `refill` if the generation `is_damaged`.

use super::{
    Environment,
    generation::{Generation, is_script},
};
use crate::{
    diagnostic,
    digest::Digest,
    event, files,
    key::OutputId,
    root::Root,
    store::{
        Store,
        manifest::{self, Entries, Entry},
    },
};
use anyhow::Result;
use fs_err as fs;
use serde::Serialize;
use std::{fmt, path::PathBuf};

/// A tree or a record that is not as it was made.
#[derive(Serialize)]
pub struct Damage {
    pub path: PathBuf,
    pub problems: Vec<String>,
    #[serde(skip)]
    item: Item,
}

enum Item {
    Output(OutputId),
    /// A record or a history. It only saves work, so it can be deleted.
    Record,
    Generation,
}

impl Damage {
    /// What a check found, if anything. Being unable to check is damage too.
    fn from_check(path: PathBuf, item: Item, check: Result<Vec<String>>) -> Option<Self> {
        let problems = check.unwrap_or_else(|error| vec![diagnostic::brief(&error)]);
        if problems.is_empty() {
            return None;
        }
        Some(Self {
            path,
            problems,
            item,
        })
    }
}

pub fn inspect(store: Store) -> Result<Vec<Damage>> {
    let mut damage = Vec::new();
    for id in store.outputs()? {
        let tree = store.tree(id);
        // A manifest with no tree is what a killed run leaves, and does no harm.
        if tree.exists() {
            let check = store.output(id).and_then(|output| output.damage(id));
            damage.extend(Damage::from_check(tree, Item::Output(id), check));
        }
    }
    for (path, error) in store.damaged_records()? {
        damage.extend(Damage::from_check(path, Item::Record, Err(error)));
    }
    for environment in Environment::all(store.root)? {
        let generations = generations_of(&environment)?;
        let is_linked = matches!(environment.current(), Ok(Some(_)));
        if !is_linked && !generations.is_empty() {
            event::warn(format!(
                "{} no longer leads to its generations; `gc --keep 1` deletes them once it is gone",
                environment.prefix.display()
            ));
        }
        for stored in generations {
            let check = stored.differences(store);
            damage.extend(Damage::from_check(stored.tree(), Item::Generation, check));
        }
    }
    Ok(damage)
}

/// Deletes the damaged outputs and records. Damaged generations are left for `refill`.
pub fn discard(store: Store, damage: &[Damage]) -> Result<()> {
    for found in damage {
        match found.item {
            Item::Output(id) => store.delete(id)?,
            Item::Record => files::remove(&found.path)?,
            Item::Generation => {}
        }
    }
    Ok(())
}

/// Every generation of every environment. An intact one may still have lost outputs to `discard`.
pub fn generations(root: &Root) -> Result<Vec<StoredGeneration>> {
    let mut all = Vec::new();
    for environment in Environment::all(root)? {
        all.extend(generations_of(&environment)?);
    }
    Ok(all)
}

fn generations_of(environment: &Environment) -> Result<Vec<StoredGeneration>> {
    let stored = |number| StoredGeneration {
        environment: environment.clone(),
        number,
    };
    Ok(environment.numbers()?.into_iter().map(stored).collect())
}

/// A generation on disk, whose record may be unreadable. It displays as "generation N of PREFIX".
pub struct StoredGeneration {
    environment: Environment,
    number: u32,
}

impl StoredGeneration {
    pub fn read(&self) -> Result<Generation> {
        self.environment.generation(self.number)
    }

    pub fn is_damaged(&self, damage: &[Damage]) -> bool {
        let tree = self.tree();
        damage.iter().any(|found| found.path == tree)
    }

    /// Makes the tree again from the store, which must have all of its members.
    pub fn refill(&self, store: Store) -> Result<()> {
        let generation = self.read()?;
        let _lock = self.environment.lock()?;
        let tree = self.tree();
        let fresh = self.environment.home.join("fresh");
        let old = self.environment.home.join("old");
        files::remove(&fresh)?;
        files::remove(&old)?;
        self.environment.fill(&fresh, &generation, store)?;
        if tree.exists() {
            fs::rename(&tree, &old)?;
        }
        fs::rename(fresh, tree)?;
        files::remove(&old)
    }

    fn tree(&self) -> PathBuf {
        self.environment.tree(self.number)
    }

    /// How the tree differs from what merging its members would give.
    fn differences(&self, store: Store) -> Result<Vec<String>> {
        let generation = self.read()?;
        let mut expected = Entries::new();
        let outputs = generation.outputs(store)?;
        for (name, text) in generation.added_files(&outputs) {
            let kind = if is_script(text) {
                Entry::Program
            } else {
                Entry::File
            };
            expected.insert(name.clone(), kind(Digest::of(text)));
            let folders = name
                .match_indices('/')
                .map(|(end, _)| name[..end].to_owned());
            expected.extend(folders.map(|folder| (folder, Entry::Folder)));
        }
        for (_, output) in &outputs {
            expected.extend(output.manifest.entries.clone());
            for name in &output.manifest.relocate {
                let content = output.relocated(name, &generation.prefix)?;
                if let Some(Entry::File(digest) | Entry::Program(digest)) = expected.get_mut(name) {
                    *digest = Digest::of(content);
                }
            }
        }
        let actual = manifest::scan(&self.tree(), |_, _| {})?;
        let differences = manifest::differences(&expected, &actual);
        Ok(differences.iter().map(ToString::to_string).collect())
    }
}

impl fmt::Display for StoredGeneration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let prefix = self.environment.prefix.display();
        write!(f, "generation {} of {prefix}", self.number)
    }
}
