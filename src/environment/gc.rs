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
    path::Path,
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
    /// The hard links of each file that has been counted, by device and inode.
    #[serde(skip)]
    links: HashMap<(u64, u64), HardLinks>,
}

struct HardLinks {
    seen: u64,
    /// As it was before any of them was deleted.
    total: u64,
}

impl Collected {
    /// Adds the space that deleting `path` frees. A file counts once all its hard links are seen.
    fn count(&mut self, path: &Path) {
        for entry in walkdir::WalkDir::new(path).into_iter().flatten() {
            let Ok(metadata) = entry.path().symlink_metadata() else {
                continue;
            };
            if !metadata.is_file() {
                continue;
            }
            let inode = (metadata.dev(), metadata.ino());
            let links = self.links.entry(inode).or_insert(HardLinks {
                seen: 0,
                total: metadata.nlink(),
            });
            links.seen += 1;
            if links.seen == links.total {
                self.bytes += metadata.len();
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
    let store = Store::new(root);
    let mut live = BTreeSet::new();
    for environment in Environment::all(root)? {
        for number in prune(&environment, policy, &mut collected)? {
            live.extend(environment.generation(number)?.output_ids());
        }
    }
    for output in store.outputs()?.difference(&live) {
        collected.outputs += 1;
        collected.count(&store.tree(*output));
        if !policy.dry_run {
            store.delete(*output)?;
        }
    }
    let mut areas = Vec::new();
    if policy.caches {
        areas.extend(Area::CACHES);
    }
    areas.extend([Area::Failed, Area::Unfinished, Area::Locks]);
    for area in areas {
        let folder = root.area(area);
        if !folder.exists() {
            continue;
        }
        collected.count(&folder);
        if !policy.dry_run {
            // Moved away first, so that a killed run cannot leave half a toolchain in place.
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
    let numbers = environment.numbers()?;
    let prefix = environment.prefix.display();
    if !environment.home.parent().is_some_and(Path::exists) {
        event::warn(format!(
            "{prefix} is out of reach, so the store keeps nothing for it"
        ));
    }
    let Some(keep) = policy.keep else {
        return Ok(numbers);
    };
    // If something else has taken the prefix, there is no telling which generation is in use.
    let Ok(current) = environment.current() else {
        return Ok(numbers);
    };
    if numbers.is_empty() {
        return Ok(numbers);
    }
    if current.is_none() {
        event::note(format!(
            "{prefix} was removed, so none of its generations is kept"
        ));
    }
    let _lock = environment.lock()?;
    // Read again, since another process may have changed them before the lock was taken.
    let current = environment.current()?;
    let mut numbers = environment.numbers()?;
    // The current generation first, then the newest.
    numbers.sort_by_key(|number| std::cmp::Reverse((Some(*number) == current, *number)));
    let kept = match current {
        Some(_) => keep.min(numbers.len()),
        None => 0,
    };
    for number in numbers.split_off(kept) {
        collected.generations += 1;
        collected.count(&environment.tree(number));
        if !policy.dry_run {
            environment.delete(number)?;
        }
    }
    Ok(numbers)
}
