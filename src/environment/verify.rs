//! Rehashes the store and the environments, and has the steps that repair them.
//!
//! A repair calls `inspect`, then `set_aside`. Then, for each of `generations`, it brings the
//! `lost_members` back into the store, and calls `refill` if the generation `is_damaged`.

use super::{Environment, generation::Generation, tree::Contents};
use crate::{
    diagnostic,
    diagnostic::event,
    digest::key::OutputId,
    files,
    root::{Root, state},
    store::{Store, compare::Digests},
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
    /// A build record or a history file. These only save work, so a repair may delete them.
    Record,
    Marker,
    Generation,
}

impl Damage {
    /// The damage that a check found, if any. An error while checking counts as damage too.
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
    let mut digests = Digests::default();
    for id in store.outputs()? {
        let tree = store.tree(id);
        // A manifest with no tree is what a killed run leaves, and does no harm.
        if tree.exists() {
            let mut check = store.output(id).and_then(|output| {
                let problems = output.damage(id)?;
                // Most files of an environment are hard links to these, and need no second hashing.
                if problems.is_empty() {
                    digests.learn(&output.tree, &output.manifest.entries);
                }
                Ok(problems)
            });
            if store.is_condemned(id) && check.as_ref().is_ok_and(Vec::is_empty) {
                check = Ok(vec!["its repair was not finished".into()]);
            }
            damage.extend(Damage::from_check(tree, Item::Output(id), check));
        }
    }
    for (path, error) in store.damaged_records()? {
        damage.extend(Damage::from_check(path, Item::Record, Err(error)));
    }
    if let Some(error) = store.root.marker_damage() {
        damage.extend(Damage::from_check(
            store.root.marker_path(),
            Item::Marker,
            Err(error),
        ));
    }
    for environment in Environment::all(store.root)? {
        if environment.is_out_of_reach() {
            event::warn(format!(
                "{} is out of reach, and is not checked",
                environment.prefix.display()
            ));
        }
        let generations = generations_of(&environment)?;
        let is_linked = matches!(environment.current(), Ok(Some(_)));
        if !is_linked && !generations.is_empty() {
            event::warn(format!(
                "{} no longer leads to its generations; `gc --keep 1` deletes them once it is gone",
                environment.prefix.display()
            ));
        }
        for stored in generations {
            let check = stored.differences(store, &mut digests);
            damage.extend(Damage::from_check(stored.tree(), Item::Generation, check));
            let copy = environment.copy_path(stored.number);
            let check = state::read::<Generation>(&copy).map(|_| Vec::new());
            damage.extend(Damage::from_check(copy, Item::Record, check));
        }
    }
    Ok(damage)
}

/// Keeps damaged outputs from being used, and returns them. Damaged records are made anew or deleted.
pub fn set_aside(store: Store, damage: &[Damage]) -> Result<Vec<OutputId>> {
    let mut outputs = Vec::new();
    for found in damage {
        match found.item {
            Item::Output(id) => {
                store.condemn(id)?;
                outputs.push(id);
            }
            Item::Record => files::remove(&found.path)?,
            Item::Marker => store.root.rewrite_marker()?,
            Item::Generation => {}
        }
    }
    Ok(outputs)
}

/// Every generation of every environment. Even an intact generation may need outputs that
/// `set_aside` has marked as damaged.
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
    if environment.is_out_of_reach() {
        return Ok(Vec::new());
    }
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

    /// Restores a damaged record from the root's copy. If there is no copy, the generation is taken
    /// out of use, its files are kept, and this returns false.
    pub fn restore_record(&self) -> Result<bool> {
        let Self {
            environment,
            number,
        } = self;
        let path = environment.record_path(*number);
        if let Some(generation) = state::read_if_sound::<Generation>(&path)? {
            if environment.copy_of(*number)?.is_none() {
                state::write(&environment.copy_path(*number), &generation.migrated())?;
            }
            return Ok(true);
        }
        let _lock = environment.lock()?;
        if let Some(copy) = environment.copy_of(*number)? {
            state::write(&path, &copy)?;
            return Ok(true);
        }
        let mut warning = diagnostic!("the record of {self} is lost, and has no copy")
            .hint("install its packages again");
        if environment.number_behind(&environment.prefix) == Some(*number) {
            let sound = environment
                .numbers()?
                .into_iter()
                .rfind(|other| environment.generation(*other).is_ok());
            match sound {
                Some(other) => {
                    environment.switch_to(other)?;
                    warning = warning.detail(format!("the prefix now leads to generation {other}"));
                }
                None => files::remove(&environment.prefix)?,
            }
        }
        if self.tree().exists() {
            let kept = environment.new_folder(&format!("lost-{number}"))?;
            fs::rename(self.tree(), &kept)?;
            warning = warning.detail(format!("its files are now in {}", kept.display()));
        }
        files::remove(&path)?;
        event::warn(warning);
        Ok(false)
    }

    /// Makes the tree again from the store, which must have all of its members.
    pub fn refill(&self, store: Store) -> Result<()> {
        let generation = self.read()?;
        let _lock = self.environment.lock()?;
        let fresh = self.environment.home.join("fresh");
        files::remove(&fresh)?;
        Contents::of(&generation, store)?.fill(&fresh, store)?;
        self.environment
            .rescue_users_files(self.number, store, &mut Digests::default())?;
        files::replace_tree(&fresh, &self.tree())
    }

    pub fn tree(&self) -> PathBuf {
        self.environment.tree(self.number)
    }

    /// How the tree differs from what merging its members would give.
    fn differences(&self, store: Store, digests: &mut Digests) -> Result<Vec<String>> {
        let differences = Contents::of(&self.read()?, store)?.differences(&self.tree(), digests)?;
        Ok(differences.iter().map(ToString::to_string).collect())
    }
}

impl fmt::Display for StoredGeneration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let prefix = self.environment.prefix.display();
        write!(f, "generation {} of {prefix}", self.number)
    }
}
