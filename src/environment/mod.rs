//! Environments. An environment's prefix is a symbolic link to its current generation, which is a
//! tree of merged outputs. Each generation has a record beside its tree, and a copy of that record
//! in the root.

pub mod activation;
pub mod collisions;
pub mod diff;
mod dropped;
pub mod frozen;
pub mod gc;
pub mod generation;
pub mod libraries;
pub mod origins;
mod registry;
mod stamp;
pub mod tree;
mod users_files;
pub mod verify;

use crate::{
    diagnostic::{Diagnose, Diagnostic, Hint, event, rocbuild},
    digest::{Digest, key::OutputId},
    files,
    host::own_environments::{HOME_SUFFIX, is_in_generation},
    plan::{NodeMap, Plan},
    root::{Area, Root, lock::Lock, state},
    store::{Store, compare::Digests, manifest::Change},
    text::listed,
};
use activation::Activation;
use anyhow::{Result, bail, ensure};
use fs_err as fs;
use generation::Generation;
use std::{
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, PermissionsExt},
    },
    path::{Component, Path, PathBuf},
};
use tree::Contents;

#[derive(Clone)]
pub struct Environment {
    /// The path of the link, which users see.
    pub prefix: PathBuf,
    /// The hidden folder beside the prefix that holds the generations.
    home: PathBuf,
    /// The root's folder for this environment, which has a copy of each generation's record.
    copies: PathBuf,
    /// The command line to record in each new generation.
    pub command: Option<String>,
}

/// The generation that an environment's prefix leads to.
pub struct Current {
    pub number: u32,
    pub generation: Generation,
}

/// What a change left as the current generation.
pub struct Changed {
    pub number: u32,
    /// False if nothing had to change.
    pub is_new: bool,
}

impl Environment {
    /// The environment at `prefix`, or else the root's default environment. It need not exist.
    pub fn at(root: &Root, prefix: Option<&Path>) -> Result<Self> {
        let default = root.area(Area::Environments).join("default");
        ensure!(
            !prefix.is_some_and(|prefix| prefix.starts_with("~")),
            diagnostic!("the prefix starts with a ~ that the shell did not expand")
                .hint("write $HOME")
        );
        let given = std::path::absolute(prefix.unwrap_or(&default))?;
        let (Some(parent), Some(name)) = (given.parent(), given.file_name()) else {
            bail!(diagnostic!("{} cannot be a prefix", given.display()).hint("name a new folder"));
        };
        let prefix = without_parent_steps(parent).join(name);
        check_apart(root, &prefix)?;
        let environment = Self::spelled(root, prefix);
        Ok(match environment.recorded_spelling() {
            Some(recorded) => Self::spelled(root, recorded),
            None => environment,
        })
    }

    fn spelled(root: &Root, prefix: PathBuf) -> Self {
        Self {
            home: home_of(&prefix),
            copies: root.area(Area::Generations).join(name_in_root(&prefix)),
            prefix,
            command: None,
        }
    }

    /// The path that the environment was made under, if that still leads to the same folder. Links
    /// and mounts can give a folder several paths. The first is kept, since it is written into the
    /// environment's files and names the environment in the root.
    fn recorded_spelling(&self) -> Option<PathBuf> {
        #[derive(serde::Deserialize)]
        struct Record {
            prefix: PathBuf,
        }
        let newest = || record_numbers(&self.home).ok()?.pop();
        let number = self.number_behind(&self.prefix).or_else(newest)?;
        let Record { prefix } = state::read(&self.record_path(number)).ok()??;
        let identity = |home: &Path| home.metadata().ok().map(|it| (it.dev(), it.ino()));
        (identity(&home_of(&prefix))? == identity(&self.home)?).then_some(prefix)
    }

    pub fn activation(&self) -> Result<Activation> {
        Ok(self
            .open()?
            .generation
            .activation(&self.prefix, &self.prefix))
    }

    /// The number of the generation that a link leads to, even if that generation has no record.
    fn number_behind(&self, link: &Path) -> Option<u32> {
        let target = link.read_link().ok()?;
        let is_ours = target.parent() == self.home.file_name().map(Path::new);
        files::name_of(&target).parse().ok().filter(|_| is_ours)
    }

    /// The current generation's number, or `None` if the prefix is absent or an empty folder.
    /// Anything at the prefix that rocbuild did not make is an error.
    pub fn current(&self) -> Result<Option<u32>> {
        if let Some(number) = self.number_behind(&self.prefix) {
            let exists = self.record_path(number).exists() || self.tree(number).exists();
            return Ok(exists.then_some(number));
        }
        if !self.prefix.is_symlink()
            && files::children(&self.prefix).is_ok_and(|entries| entries.is_empty())
        {
            return Ok(None);
        }
        bail!(
            diagnostic!(
                "{} holds something that rocbuild did not put there",
                self.prefix.display()
            )
            .hint("give --prefix a new or an empty folder")
        )
    }

    /// The current generation of an environment that must exist.
    pub fn open(&self) -> Result<Current> {
        let number = self.current()?.or_diagnose(|| {
            diagnostic!("nothing is installed at {}", self.prefix.display()).hint(Hint::run(
                "run {}, or name another --prefix",
                rocbuild("install").argument("PKG").same_packages(),
            ))
        })?;
        Ok(Current {
            number,
            generation: self.generation(number)?,
        })
    }

    /// The numbers of all generations, in order. A generation whose record is lost still counts if
    /// the prefix leads to it, or if the root has a copy of the record.
    pub fn numbers(&self) -> Result<Vec<u32>> {
        let mut others = record_numbers(&self.copies)?;
        others.extend(self.number_behind(&self.prefix));
        let mut numbers = record_numbers(&self.home)?;
        numbers.extend(
            others
                .into_iter()
                .filter(|number| self.tree(*number).exists()),
        );
        numbers.sort();
        numbers.dedup();
        Ok(numbers)
    }

    pub fn generation(&self, number: u32) -> Result<Generation> {
        let fault = match state::read::<Generation>(&self.record_path(number)) {
            Ok(Some(generation)) => return Ok(generation.migrated()),
            Ok(None) => diagnostic!("{} is missing", self.record_path(number).display()),
            Err(error) if state::is_damaged(&error) => Diagnostic::of(&error),
            Err(error) => return Err(error),
        };
        bail!(fault.hint(Hint::run("run {}", rocbuild("verify").switch("repair"))))
    }

    /// The root's copy of a record is written after the record and deleted before it. So a copy
    /// with no record means that the record was lost.
    fn write_record(&self, number: u32, generation: &Generation) -> Result<()> {
        state::write(&self.record_path(number), generation)?;
        state::write(&self.copy_path(number), generation)
    }

    fn copy_path(&self, number: u32) -> PathBuf {
        self.copies.join(format!("{number}.json"))
    }

    fn record_path(&self, number: u32) -> PathBuf {
        self.home.join(format!("{number}.json"))
    }

    /// Locks the environment against changes by other processes. An unusable prefix is an error.
    pub fn lock(&self) -> Result<Lock> {
        self.current()?;
        let mut parents = self.prefix.ancestors().skip(1);
        if let Some(outer) = parents.find(|path| is_environment(path)) {
            bail!(
                diagnostic!("the prefix is inside the environment {}", outer.display())
                    .hint("put it beside that")
            );
        }
        ensure!(
            !self.prefix.parent().is_some_and(is_in_generation),
            diagnostic!("the prefix is inside another environment").hint("put it beside that")
        );
        self.lock_home().or_diagnose(|| {
            diagnostic!("cannot keep generations beside {}", self.prefix.display())
                .hint("the prefix's parent folder must be writable")
        })
    }

    fn lock_home(&self) -> Result<Lock> {
        if !self.home.exists() {
            files::create_durably(&self.home)?;
            // Every user may read the generations, so the umask must not make their folder private.
            let mode = fs::metadata(&self.home)?.permissions().mode();
            files::set_mode(&self.home, mode | 0o755)?;
        }
        Lock::exclusive(
            &self.home.join("lock"),
            "another change to this environment",
        )
    }

    /// Raises, before the builds, what would make `install` fail after them, and warns of what it
    /// would undo.
    pub fn check_install(&self, store: Store, plan: &Plan, is_exact: bool) -> Result<()> {
        self.ensure_not_frozen()?;
        let _lock = self.lock()?;
        let generation = self.current_generation()?;
        let staying = if is_exact {
            &Generation::default()
        } else {
            &generation
        };
        collisions::ensure_none(plan, staying, store)?;
        dropped::warnings(plan, &generation)?
            .into_iter()
            .for_each(event::warn);
        Ok(())
    }

    /// An environment that does not exist yet has an empty generation.
    pub fn current_generation(&self) -> Result<Generation> {
        match self.current()? {
            Some(number) => self.generation(number),
            None => Ok(Generation::default()),
        }
    }

    /// Adds the plan's packages, with the output of each node from `outputs`. If `is_exact`, all
    /// other packages are removed.
    pub fn install(
        &self,
        store: Store,
        plan: &Plan,
        outputs: &NodeMap<Option<OutputId>>,
        lock: Option<&str>,
        is_exact: bool,
    ) -> Result<Changed> {
        self.change(store, |generation| {
            let before = generation.requested.clone();
            if is_exact {
                generation.requested.clear();
                generation.packages.clear();
            }
            for warning in generation.add(plan, outputs, lock) {
                event::warn(warning);
            }
            for name in before
                .iter()
                .filter(|name| !generation.packages.contains_key(*name))
            {
                event::status(format!("removing {name}"));
            }
            Ok(())
        })
    }

    /// Applies `edit` to the current generation, and makes a new one if that changes anything.
    pub fn change(
        &self,
        store: Store,
        edit: impl FnOnce(&mut Generation) -> Result<()>,
    ) -> Result<Changed> {
        self.ensure_not_frozen()?;
        self.change_even_if_frozen(store, edit)
    }

    fn change_even_if_frozen(
        &self,
        store: Store,
        edit: impl FnOnce(&mut Generation) -> Result<()>,
    ) -> Result<Changed> {
        let _lock = self.lock()?;
        let current = self.current()?;
        let old = match current {
            Some(number) => self.generation(number)?,
            None => Generation::default(),
        };
        let mut new = old.clone();
        new.prefix = self.prefix.clone();
        edit(&mut new)?;
        self.register(store.root)?;
        let stamp = current.and_then(|number| self.stamp(number).ok());
        let is_untouched = stamp.is_some() && stamp == self.intact_stamp();
        let mut digests = match is_untouched {
            true => Digests::quick(),
            false => Digests::default(),
        };
        if let Some(number) = current
            && new.has_same_content(&old)
            && self.is_undamaged(number, &old, store, &mut digests)
        {
            if let Some(stamp) = stamp.filter(|_| !is_untouched) {
                self.remember_intact(&stamp);
            }
            // Other options or recipes may give the same files. A repair should use the newest
            // lock, so the record is updated.
            if new.installs != old.installs {
                self.write_record(number, &new)?;
            }
            return Ok(Changed {
                number,
                is_new: false,
            });
        }
        let highest = self
            .numbers()?
            .last()
            .copied()
            .max(self.number_behind(&self.prefix));
        let mut number = highest.map_or(1, |last| last + 1);
        // `PREFIX@N` may outlive generation N, and keeps its number.
        while self.frozen_prefix(number).is_symlink() {
            number += 1;
        }
        new.is_adjusted = true;
        new.created = Some(
            jiff::Timestamp::now()
                .strftime("%Y-%m-%dT%H:%M:%SZ")
                .to_string(),
        );
        new.command = self.command.clone();
        new.previous = current;
        // A generation exists once it has a record. A tree without one was left by a killed run.
        files::remove(&self.tree(number))?;
        if let Err(error) = self.create(number, &new, store) {
            // The first error is the one to report.
            if self.number_behind(&self.prefix) != Some(number) {
                let _ = self.delete(number);
            }
            return Err(error);
        }
        if let Some(previous) = current {
            self.warn_of_hidden_files(previous, &old, store, &mut digests);
        }
        Ok(Changed {
            number,
            is_new: true,
        })
    }

    fn is_undamaged(
        &self,
        number: u32,
        generation: &Generation,
        store: Store,
        digests: &mut Digests,
    ) -> bool {
        let contents = Contents::of(generation, store);
        let Ok(differences) = contents.and_then(|it| it.differences(&self.tree(number), digests))
        else {
            return false;
        };
        let Some(damage) = differences.iter().find(|it| it.change != Change::Added) else {
            return true;
        };
        event::warn(format!(
            "{} is damaged, so it is made again: {damage}",
            self.prefix.display()
        ));
        false
    }

    fn create(&self, number: u32, generation: &Generation, store: Store) -> Result<()> {
        Contents::of(generation, store)?.fill(&self.tree(number), store)?;
        self.remember_intact(&self.stamp(number)?);
        self.write_record(number, generation)?;
        self.switch_to(number)
    }

    pub fn tree(&self, number: u32) -> PathBuf {
        self.home.join(number.to_string())
    }

    /// Switches the prefix to another generation, by one rename.
    fn switch_to(&self, number: u32) -> Result<()> {
        let next = self.home.join("next");
        files::remove(&next)?;
        let target = Path::new(self.home.file_name().unwrap_or_default()).join(number.to_string());
        fs::os::unix::fs::symlink(target, &next)?;
        if !self.prefix.is_symlink() && self.prefix.is_dir() {
            fs::remove_dir(&self.prefix).or_diagnose(|| {
                diagnostic!("the prefix must become a link")
                    .hint("if it is a mount point, name a folder inside it")
            })?;
        }
        // Without this sync, some file systems keep the rename after a power cut, but lose the
        // link's target.
        files::sync_folder(&self.home)?;
        fs::rename(next, &self.prefix)?;
        Ok(files::sync_folder(
            self.home.parent().unwrap_or(&self.home),
        )?)
    }

    /// Switches to generation `to`, or else to the generation that the current one replaced.
    /// Returns the new current number.
    pub fn roll_back(&self, to: Option<u32>) -> Result<u32> {
        // Checked before locking, which would create the folder of generations.
        self.open()?;
        let _lock = self.lock()?;
        let current = self.open()?.number;
        let numbers = self.numbers()?;
        let to = to.or(self.generation(current)?.previous);
        let found = match to {
            Some(to) => numbers.iter().find(|number| **number == to),
            // Older records do not name the generation that they replaced.
            None => numbers.iter().rfind(|number| **number < current),
        };
        let Some(number) = found else {
            let wanted = match to {
                Some(to) => to.to_string(),
                None => format!("before {current}"),
            };
            bail!(
                diagnostic!("there is no generation {wanted}")
                    .hint(format!("the generations are {}", listed(numbers)))
            );
        };
        ensure!(
            self.tree(*number).is_dir(),
            diagnostic!("the files of generation {number} are missing")
                .hint(Hint::run("run {}", rocbuild("verify").switch("repair")))
        );
        self.switch_to(*number)?;
        Ok(*number)
    }

    fn delete(&self, number: u32) -> Result<()> {
        if self.copy_path(number).exists() {
            files::remove(&self.copy_path(number))?;
            files::sync_folder(&self.copies)?;
        }
        files::remove(&self.record_path(number))?;
        files::sync_folder(&self.home)?;
        files::remove(&self.tree(number))
    }
}

/// The numbers of the records in a folder, in order.
fn record_numbers(folder: &Path) -> Result<Vec<u32>> {
    let names = files::children(folder)?
        .into_iter()
        .map(|path| files::name_of(&path));
    let mut numbers: Vec<u32> = names
        .filter_map(|name| name.strip_suffix(".json")?.parse().ok())
        .collect();
    numbers.sort();
    Ok(numbers)
}

/// Resolves `..` in a path. The prefix is written into text files, and must stay valid if a folder
/// that `..` passes through is deleted.
fn without_parent_steps(path: &Path) -> PathBuf {
    if !path.components().any(|part| part == Component::ParentDir) {
        return path.to_owned();
    }
    path.canonicalize()
        .unwrap_or_else(|_| files::normalize(path))
}

fn home_of(prefix: &Path) -> PathBuf {
    prefix.with_file_name(format!(".{}{HOME_SUFFIX}", files::name_of(prefix)))
}

/// The one path that all spellings of a prefix share, as far as links go. The prefix itself is a
/// link, which is not followed.
pub fn resolve_prefix(prefix: &Path) -> PathBuf {
    match (prefix.parent(), prefix.file_name()) {
        (Some(parent), Some(name)) => files::resolve(parent).join(name),
        _ => files::resolve(prefix),
    }
}

fn check_apart(root: &Root, prefix: &Path) -> Result<()> {
    const HINT: &str = "keep --prefix and --root apart";
    let shown = prefix.display();
    let real = resolve_prefix(prefix);
    ensure!(
        !root.path().starts_with(prefix) && !files::resolve(root.path()).starts_with(&real),
        diagnostic!("the prefix {shown} would hold the root").hint(HINT)
    );
    for area in Area::SWEPT.into_iter().chain(Area::CACHES) {
        ensure!(
            !real.starts_with(files::resolve(&root.area(area))),
            diagnostic!("the prefix {shown} is in a folder of the root that rocbuild empties")
                .hint(HINT)
        );
    }
    Ok(())
}

/// Whether `path` is a link to a generation.
fn is_environment(path: &Path) -> bool {
    let Ok(target) = fs::read_link(path) else {
        return false;
    };
    target
        .parent()
        .is_some_and(|home| files::name_of(home).ends_with(HOME_SUFFIX))
}

fn name_in_root(prefix: &Path) -> String {
    Digest::of(prefix.as_os_str().as_bytes()).to_string()
}
