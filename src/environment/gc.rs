//! Removes what no environment needs.

use super::Environment;
use crate::{
    event, files,
    root::{Area, Root},
    store::Store,
};
use anyhow::Result;
use serde::Serialize;
use std::{
    collections::{BTreeSet, HashMap},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

pub struct Policy {
    /// How many generations of each environment to keep, the current one included; all, if absent.
    pub keep: Option<usize>,
    /// Whether downloads, toolchains, logs, device links and `develop` folders go too.
    pub caches: bool,
    pub dry_run: bool,
}

#[derive(Default, Serialize)]
pub struct Collected {
    pub generations: usize,
    pub outputs: usize,
    pub bytes: u64,
    /// For each file with several names, how many have been seen.
    #[serde(skip)]
    names: HashMap<(u64, u64), (u64, u64)>,
}

impl Collected {
    /// A file's space is freed only when the last of its names goes.
    fn count(&mut self, path: &Path) {
        let entries = walkdir::WalkDir::new(path).into_iter().flatten();
        for file in entries
            .filter_map(|entry| entry.path().symlink_metadata().ok())
            .filter(|data| data.is_file())
        {
            let (seen, all) = self
                .names
                .entry((file.dev(), file.ino()))
                .or_insert((0, file.nlink()));
            *seen += 1;
            if seen == all {
                self.bytes += file.len();
            }
        }
    }
}

pub fn collect(root: &Root, policy: &Policy) -> Result<Collected> {
    let mut collected = Collected::default();
    if !root.exists() {
        return Ok(collected);
    }
    let _alone = root.lock_alone()?;
    let (store, mut live) = (Store { root }, BTreeSet::new());
    for environment in Environment::all(root)? {
        for number in prune(&environment, policy, &mut collected)? {
            live.extend(
                environment
                    .generation(number)?
                    .packages
                    .values()
                    .filter_map(|member| member.output),
            );
        }
    }
    for output in store.outputs()?.difference(&live) {
        collected.outputs += 1;
        collected.count(&store.tree(*output));
        if !policy.dry_run {
            store.delete(*output)?;
        }
    }
    let areas = Area::CACHES.into_iter().filter(|_| policy.caches).chain([
        Area::Failed,
        Area::Unfinished,
        Area::Locks,
    ]);
    let folders: Vec<PathBuf> = areas
        .map(|area| root.area(area))
        .filter(|path| path.exists())
        .collect();
    for folder in folders {
        collected.count(&folder);
        if !policy.dry_run {
            // By way of the scratch area, so that a killed run leaves no half of a toolchain.
            fs_err::rename(folder, root.scratch()?.path().join("deleted"))?;
        }
    }
    if !policy.dry_run {
        files::remove(&root.area(Area::Scratch))?;
    }
    Ok(collected)
}

/// Deletes old generations as the policy says, and returns the rest.
fn prune(
    environment: &Environment,
    policy: &Policy,
    collected: &mut Collected,
) -> Result<Vec<u32>> {
    let (numbers, prefix) = (environment.numbers()?, environment.prefix.display());
    if !environment.home.parent().is_some_and(Path::exists) {
        event::warn(format!(
            "{prefix} is out of reach, so the store keeps nothing for it"
        ));
    }
    let (Some(keep), Ok(current), false) = (policy.keep, environment.current(), numbers.is_empty())
    else {
        return Ok(numbers);
    };
    if current.is_none() {
        event::note(format!(
            "{prefix} was removed, so none of its generations is kept"
        ));
    }
    let _lock = environment.lock()?;
    let current = environment.current()?;
    let mut numbers = environment.numbers()?;
    numbers.sort_by_key(|number| std::cmp::Reverse((Some(*number) == current, *number)));
    for number in numbers.split_off(current.map_or(0, |_| keep.min(numbers.len()))) {
        collected.generations += 1;
        collected.count(&environment.tree(number));
        if !policy.dry_run {
            environment.delete(number)?;
        }
    }
    Ok(numbers)
}
