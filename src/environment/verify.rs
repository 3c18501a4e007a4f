//! Rehashes the store and the environments, and mends them.

use super::{Environment, generation::Generation};
use crate::{
    diagnostic,
    digest::Digest,
    event, files,
    source::replace_literal,
    store::{
        Store,
        manifest::{self, Entries, Entry},
    },
};
use anyhow::Result;
use fs_err as fs;
use serde::Serialize;
use std::{os::unix::ffi::OsStrExt, path::PathBuf};

/// A tree that is not as it was made.
#[derive(Serialize)]
pub struct Damage {
    pub path: PathBuf,
    pub problems: Vec<String>,
    #[serde(skip)]
    victim: Victim,
}

enum Victim {
    Output(Digest),
    /// A file that only saves work, and can go.
    Record,
    Generation(Environment, u32),
}

pub fn inspect(store: Store) -> Result<Vec<Damage>> {
    let mut damage = Vec::new();
    let mut note = |path, victim, found: Result<Vec<String>>| {
        let problems = found.unwrap_or_else(|error| vec![diagnostic::brief(&error)]);
        damage.extend((!problems.is_empty()).then_some(Damage {
            path,
            problems,
            victim,
        }));
    };
    // A manifest with no tree is what a killed run leaves, and does no harm.
    for output in store
        .outputs()?
        .into_iter()
        .filter(|output| store.tree(*output).exists())
    {
        note(
            store.tree(output),
            Victim::Output(output),
            store.output(output).and_then(|found| found.damage(output)),
        );
    }
    for (path, error) in store.damaged_records()? {
        note(path, Victim::Record, Err(error));
    }
    for environment in Environment::all(store.root)? {
        if environment.current().ok().flatten().is_none() && !environment.numbers()?.is_empty() {
            let prefix = environment.prefix.display();
            event::warn(format!(
                "{prefix} no longer leads to its generations; `gc --keep 1` deletes them once it is gone"
            ));
        }
        for number in environment.numbers()? {
            let found = environment.damage(number, store);
            note(
                environment.tree(number),
                Victim::Generation(environment.clone(), number),
                found,
            );
        }
    }
    Ok(damage)
}

/// Deletes damaged outputs and makes damaged generations anew. `restore` is to bring back the
/// outputs of the named members of a generation. What it cannot is warned of and left.
pub fn repair(
    store: Store,
    damage: &[Damage],
    restore: impl Fn(&Generation, &[&str]) -> Result<()>,
) -> Result<()> {
    for found in damage {
        match found.victim {
            Victim::Output(output) => store.delete(output)?,
            Victim::Record => files::remove(&found.path)?,
            Victim::Generation(..) => {}
        }
    }
    for environment in Environment::all(store.root)? {
        for number in environment.numbers()? {
            let is_damaged = damage.iter().any(|found| {
                matches!(&found.victim, Victim::Generation(other, n) if other.prefix == environment.prefix && *n == number)
            });
            let mend = || {
                let generation = environment.generation(number)?;
                let lost = generation
                    .packages
                    .iter()
                    .filter(|(_, member)| member.output.is_some_and(|o| !store.has(o)));
                let lost: Vec<_> = lost.map(|(name, _)| name.as_str()).collect();
                if !lost.is_empty() {
                    restore(&generation, &lost)?;
                }
                if is_damaged {
                    environment.refill(number, &generation, store)
                } else {
                    Ok(())
                }
            };
            if let Err(error) = mend() {
                let prefix = environment.prefix.display();
                event::error(
                    &error.context(format!("cannot mend generation {number} of {prefix}")),
                );
            }
        }
    }
    Ok(())
}

impl Environment {
    fn damage(&self, number: u32, store: Store) -> Result<Vec<String>> {
        let (generation, mut expected) = (self.generation(number)?, Entries::new());
        for (_, mut output) in generation.outputs(store)? {
            for name in &output.manifest.relocate {
                let (content, old) = (
                    fs::read(output.tree.join(name))?,
                    output.manifest.prefix.as_bytes(),
                );
                let moved =
                    replace_literal(&content, old, generation.prefix.as_os_str().as_bytes());
                if let Some(Entry::File(digest) | Entry::Program(digest)) =
                    output.manifest.entries.get_mut(name)
                {
                    *digest = Digest::of(moved.unwrap_or(content));
                }
            }
            expected.append(&mut output.manifest.entries);
        }
        let actual = manifest::scan(&self.tree(number), |_, _| {})?;
        Ok(manifest::differences(&expected, &actual)
            .iter()
            .map(ToString::to_string)
            .collect())
    }

    fn refill(&self, number: u32, generation: &Generation, store: Store) -> Result<()> {
        let _lock = self.lock()?;
        let (tree, fresh, old) = (
            self.tree(number),
            self.home.join("fresh"),
            self.home.join("old"),
        );
        files::remove(&fresh)?;
        files::remove(&old)?;
        self.fill(&fresh, generation, store)?;
        if tree.exists() {
            fs::rename(&tree, &old)?;
        }
        fs::rename(fresh, tree)?;
        files::remove(&old)
    }
}
