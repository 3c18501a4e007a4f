//! Removes what no environment needs.

use super::{Environment, record_numbers};
use crate::{
    diagnostic::{self, Hint, event, find_cause, rocbuild},
    digest::key::OutputId,
    files,
    root::{Area, Root},
    store::{Store, compare::Digests},
};
use anyhow::{Result, ensure};
use serde::Serialize;
use std::{
    collections::{BTreeSet, HashMap},
    io::ErrorKind,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

pub struct Policy {
    /// How many generations of each environment to keep, the current one included; all, if absent.
    pub keep: Option<usize>,
    /// Whether downloads, toolchains, logs, cached compiles and links, and `develop` folders go too.
    pub caches: bool,
    /// The prefixes of unreachable environments that the user says are gone for good.
    pub forget: Vec<PathBuf>,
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
    /// The file's link count before any of its links was deleted.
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
    if !root.exists() {
        return Ok(Collected::default());
    }
    let _alone = root.lock_alone()?;
    let mut collector = Collector {
        store: Store::new(root),
        policy,
        collected: Collected::default(),
        digests: Digests::default(),
    };
    let environments = Environment::all(root)?;
    let forgotten = forgotten(root, policy, &environments)?;
    // Leftovers are deleted first. That takes no writing, and makes room on a full disk.
    collector.sweep_root()?;
    let mut live = BTreeSet::new();
    for environment in &environments {
        if !forgotten.contains(&environment.prefix) {
            live.extend(collector.prune(environment)?);
        } else if !policy.dry_run {
            environment.unregister(root)?;
        }
    }
    let store = collector.store;
    for output in store.outputs()?.difference(&live) {
        collector.collected.outputs += 1;
        collector.delete(&store.tree(*output), || store.delete(*output))?;
    }
    if !policy.dry_run {
        for environment in environments
            .iter()
            .filter(|it| !it.is_out_of_reach() && it.home.exists())
        {
            // Older releases kept no copies of generations' records in the root, and this makes the
            // copies. If the disk is full, a later run makes them.
            let _ = environment.register(root);
        }
    }
    Ok(collector.collected)
}

fn forgotten(root: &Root, policy: &Policy, known: &[Environment]) -> Result<Vec<PathBuf>> {
    let mut prefixes = Vec::new();
    for path in &policy.forget {
        let environment = Environment::at(root, Some(path))?;
        let shown = environment.prefix.display();
        ensure!(
            known.iter().any(|other| other.prefix == environment.prefix),
            diagnostic!("this root knows no environment {shown}").hint(Hint::run(
                "{} names those that are out of reach",
                rocbuild("gc").switch("dry-run")
            ))
        );
        ensure!(
            environment.is_out_of_reach(),
            diagnostic!("{shown} is not out of reach").hint(Hint::run(
                "to delete it, remove the link and run {}",
                rocbuild("gc").flag("keep", 1)
            ))
        );
        prefixes.push(environment.prefix);
    }
    Ok(prefixes)
}

struct Collector<'a> {
    store: Store<'a>,
    policy: &'a Policy,
    collected: Collected,
    /// Generations share most of their files, which are hashed only once.
    digests: Digests,
}

impl Collector<'_> {
    /// Counts the size of `path`, and calls `remove` to delete it. If another user owns the files,
    /// they stay, with a warning.
    fn delete(&mut self, path: &Path, remove: impl FnOnce() -> Result<()>) -> Result<()> {
        self.collected.count(path);
        if self.policy.dry_run {
            return Ok(());
        }
        match remove() {
            Err(error) if is_refusal(&error) => {
                let warning =
                    diagnostic!("{} is left: {}", path.display(), diagnostic::brief(&error));
                event::warn(warning.hint(Hint::run(
                    "the {} of the user who made it will delete it",
                    rocbuild("gc"),
                )));
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Deletes unfinished work, what a killed `gc` left, and the caches if the policy says so.
    fn sweep_root(&mut self) -> Result<()> {
        let root = self.store.root;
        for folder in [root.path().to_owned(), root.area(Area::Store)] {
            for path in files::children(&folder)?
                .iter()
                .filter(|path| files::is_discarded(path))
            {
                self.delete(path, || files::remove(path))?;
            }
        }
        let mut areas = vec![Area::Scratch, Area::Failed, Area::Unfinished, Area::Locks];
        if self.policy.caches {
            areas.extend(Area::CACHES);
        }
        for folder in areas
            .into_iter()
            .map(|area| root.area(area))
            .filter(|folder| folder.exists())
        {
            self.delete(&folder, || files::discard(&folder, || Ok(())))?;
        }
        if !self.policy.dry_run {
            files::sweep_partials(root.path());
            for folder in files::children(&root.area(Area::Usage))? {
                files::sweep_partials(&folder);
            }
            for area in [Area::Store, Area::Records, Area::History, Area::Downloads] {
                files::sweep_partials(&root.area(area));
            }
        }
        Ok(())
    }

    /// Deletes old generations as the policy says, and returns the outputs that the rest use.
    fn prune(&mut self, environment: &Environment) -> Result<BTreeSet<OutputId>> {
        if environment.is_out_of_reach() {
            let outputs = environment.last_known_outputs()?;
            let kept = if outputs.is_empty() {
                "nothing"
            } else {
                "what it last used"
            };
            let prefix = &environment.prefix;
            event::warn(
                diagnostic!(
                    "{} is out of reach, so the store keeps {kept} for it",
                    prefix.display()
                )
                .hint(Hint::run(
                    "if it is gone for good, run {}",
                    rocbuild("gc").flag("forget", prefix.display()),
                )),
            );
            return Ok(outputs);
        }
        if !environment.home.exists() {
            if !self.policy.dry_run {
                environment.unregister(self.store.root)?;
            }
            return Ok(BTreeSet::new());
        }
        let mut numbers = environment.numbers()?;
        match environment.lock_home() {
            Ok(_lock) => numbers = self.prune_locked(environment)?,
            // The environment may be on a read-only mount, or belong to another user.
            Err(error) if self.policy.keep.is_some() => {
                let (prefix, reason) = (environment.prefix.display(), diagnostic::brief(&error));
                event::warn(format!("all generations of {prefix} are kept: {reason}"));
            }
            Err(_) => {}
        }
        let mut outputs = BTreeSet::new();
        for number in numbers {
            outputs.extend(environment.generation(number)?.output_ids());
        }
        for number in linked_numbers(environment)? {
            outputs.extend(
                environment
                    .copy_of(number)?
                    .iter()
                    .flat_map(|copy| copy.output_ids()),
            );
        }
        Ok(outputs)
    }

    /// Returns the generations that stay.
    fn prune_locked(&mut self, environment: &Environment) -> Result<Vec<u32>> {
        let linked = linked_numbers(environment)?;
        let mut numbers = environment.numbers()?;
        self.sweep_home(
            environment,
            &BTreeSet::from_iter(numbers.iter().chain(&linked).copied()),
        )?;
        // If the prefix is no longer rocbuild's link, the current generation is unknown, so all
        // stay.
        let (Some(keep), Ok(current)) = (self.policy.keep, environment.current()) else {
            return Ok(numbers);
        };
        let other_links = linked
            .iter()
            .filter(|number| current.is_some_and(|it| it != **number))
            .count();
        let mut count = keep
            .saturating_add(other_links)
            .max(linked.len())
            .min(numbers.len());
        if linked.is_empty() && !numbers.is_empty() {
            event::note(format!(
                "{} was removed, so none of its generations is kept",
                environment.prefix.display()
            ));
            count = 0;
        }
        // The generations to keep come first: those that a link leads to, then those that
        // `rollback` would go through, then the newest.
        let mut ancestors = BTreeSet::new();
        let mut next = current;
        while let Some(number) =
            next.filter(|number| numbers.binary_search(number).is_ok() && ancestors.insert(*number))
        {
            next = environment.generation(number)?.previous;
        }
        numbers.sort_by_key(|number| {
            std::cmp::Reverse((linked.contains(number), ancestors.contains(number), *number))
        });
        for number in numbers.split_off(count) {
            if !self.policy.dry_run
                && let Err(error) =
                    environment.rescue_users_files(number, self.store, &mut self.digests)
            {
                event::warn(format!(
                    "generation {number} is kept: {}",
                    diagnostic::brief(&error)
                ));
                numbers.push(number);
                continue;
            }
            self.collected.generations += 1;
            self.delete(&environment.tree(number), || environment.delete(number))?;
        }
        Ok(numbers)
    }

    /// Deletes what a killed install, repair or `gc` left beside the generations.
    fn sweep_home(&mut self, environment: &Environment, wanted: &BTreeSet<u32>) -> Result<()> {
        for path in files::children(&environment.home)? {
            let name = files::name_of(&path);
            let is_orphan = name.parse().is_ok_and(|number| !wanted.contains(&number));
            if is_orphan
                || files::is_discarded(&path)
                || ["fresh", "old", "next"].contains(&name.as_str())
            {
                self.delete(&path, || files::remove(&path))?;
            }
        }
        for number in record_numbers(&environment.copies)? {
            if !wanted.contains(&number) {
                let copy = environment.copy_path(number);
                self.delete(&copy, || files::remove(&copy))?;
            }
        }
        if !self.policy.dry_run {
            files::sweep_partials(&environment.home);
            files::sweep_partials(&environment.copies);
        }
        Ok(())
    }
}

/// The generations that the prefix, or another link in the same folder, leads to. A user may have
/// renamed the prefix, and the renamed link still works.
fn linked_numbers(environment: &Environment) -> Result<BTreeSet<u32>> {
    let parent = environment.home.parent().unwrap_or(&environment.home);
    let mut links = match files::children(parent) {
        Err(error) if is_refusal(&error) => Vec::new(),
        links => links?,
    };
    links.push(environment.prefix.clone());
    let home = files::resolve(&environment.home);
    let behind = |link: &PathBuf| {
        let target = files::resolve(&parent.join(link.read_link().ok()?));
        target
            .strip_prefix(&home)
            .ok()?
            .iter()
            .next()?
            .to_str()?
            .parse()
            .ok()
    };
    Ok(links.iter().filter_map(behind).collect())
}

fn is_refusal(error: &anyhow::Error) -> bool {
    find_cause::<std::io::Error>(error)
        .is_some_and(|cause| cause.kind() == ErrorKind::PermissionDenied)
}
