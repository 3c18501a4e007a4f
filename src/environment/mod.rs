//! Environments: merged trees, each a link to the current one of its generations.

pub mod gc;
pub mod generation;
pub mod verify;

use crate::{
    digest::Digest,
    event, files,
    plan::Plan,
    root::{Area, Root, lock::Lock, state},
    store::{self, Store},
    text::listed,
};
use anyhow::{Context, Result, bail, ensure};
use fs_err as fs;
use generation::{Activation, Generation};
use std::{
    collections::BTreeSet,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

const HOME_SUFFIX: &str = ".rocbuild";

#[derive(Clone)]
pub struct Environment {
    /// Where users find it.
    pub prefix: PathBuf,
    /// The hidden folder beside the prefix that holds the generations.
    home: PathBuf,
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
    /// The environment at `prefix`, or the root's own. It need not exist.
    pub fn at(root: &Root, prefix: Option<&Path>) -> Result<Self> {
        let default = root.area(Area::Environments).join("default");
        ensure!(
            !prefix.is_some_and(|prefix| prefix.starts_with("~")),
            "the prefix starts with a ~ that the shell did not expand\nhint: write $HOME"
        );
        let given = std::path::absolute(prefix.unwrap_or(&default))?;
        let (Some(parent), Some(name)) = (given.parent(), given.file_name()) else {
            bail!(
                "{} cannot be a prefix\nhint: name a new folder",
                given.display()
            );
        };
        // Text files will hold this path, so it must not lean on a folder that `..` passes through.
        let through_parent = parent
            .components()
            .any(|part| part == std::path::Component::ParentDir);
        let parent = match through_parent {
            true => parent
                .canonicalize()
                .unwrap_or_else(|_| files::normalize(parent)),
            false => parent.to_owned(),
        };
        let prefix = parent.join(name);
        ensure!(
            !root.path().starts_with(&prefix),
            "the prefix {} would hold the root\nhint: keep --prefix and --root apart",
            prefix.display()
        );
        ensure!(
            !Area::SWEPT
                .into_iter()
                .chain(Area::CACHES)
                .any(|area| prefix.starts_with(root.area(area))),
            "the prefix {} is in a folder of the root that rocbuild empties\nhint: keep --prefix and --root apart",
            prefix.display()
        );
        Ok(Self {
            home: parent.join(format!(".{}{HOME_SUFFIX}", name.display())),
            prefix,
        })
    }

    /// Every environment that has been made from this root.
    pub fn all(root: &Root) -> Result<Vec<Self>> {
        let links = files::children(&root.area(Area::Prefixes))?;
        let mut prefixes = links
            .iter()
            .map(fs::read_link)
            .collect::<Result<BTreeSet<_>, _>>()?;
        // The root's own go with it when it is moved, and the links do not follow.
        let own = files::children(&root.area(Area::Environments))?;
        prefixes.extend(own.into_iter().filter(|path| path.is_symlink()));
        prefixes
            .iter()
            .map(|prefix| Self::at(root, Some(prefix)))
            .collect()
    }

    pub fn activation(&self) -> Result<Activation> {
        Ok(self
            .open()?
            .generation
            .activation(&self.prefix, &self.prefix))
    }

    /// The current generation's number; none if the prefix is free. Anything else there is refused.
    pub fn current(&self) -> Result<Option<u32>> {
        if let Ok(target) = fs::read_link(&self.prefix) {
            let is_ours = target.parent() == self.home.file_name().map(Path::new);
            if let Some(number) = files::name_of(&target).parse().ok().filter(|_| is_ours) {
                return Ok(Some(number).filter(|number| self.record_path(*number).exists()));
            }
        } else if files::children(&self.prefix).is_ok_and(|entries| entries.is_empty()) {
            return Ok(None);
        }
        bail!(
            "{} holds something that rocbuild did not put there\nhint: give --prefix a new or an empty folder",
            self.prefix.display()
        )
    }

    /// The current generation of an environment that must exist.
    pub fn open(&self) -> Result<Current> {
        let number = self.current()?.with_context(|| {
            format!("nothing is installed at {}\nhint: run `rocbuild install`, or name another --prefix", self.prefix.display())
        })?;
        Ok(Current {
            number,
            generation: self.generation(number)?,
        })
    }

    /// The numbers of all generations, in order.
    pub fn numbers(&self) -> Result<Vec<u32>> {
        let names = files::children(&self.home)?
            .into_iter()
            .map(|path| files::name_of(&path));
        let mut numbers: Vec<u32> = names
            .filter_map(|name| name.strip_suffix(".json")?.parse().ok())
            .collect();
        numbers.sort();
        Ok(numbers)
    }

    pub fn generation(&self, number: u32) -> Result<Generation> {
        state::read(&self.record_path(number))?
            .with_context(|| format!("there is no generation {number}"))
    }

    fn record_path(&self, number: u32) -> PathBuf {
        self.home.join(format!("{number}.json"))
    }

    /// Refuses a prefix that cannot be used, and keeps other processes from changing it.
    pub fn lock(&self) -> Result<Lock> {
        self.current()?;
        let outer = self.prefix.ancestors().skip(1).find(|path| {
            let home = fs::read_link(path)
                .ok()
                .and_then(|target| Some(files::name_of(target.parent()?)));
            home.is_some_and(|name| name.ends_with(HOME_SUFFIX))
        });
        if let Some(outer) = outer {
            bail!(
                "the prefix is inside the environment {}\nhint: put it beside that",
                outer.display()
            );
        }
        let lock = || {
            if !self.home.exists() {
                fs::create_dir_all(&self.home)?;
                // Like the trees in it, whatever the umask.
                files::set_mode(&self.home, 0o755)?;
            }
            Lock::exclusive(
                &self.home.join("lock"),
                "another change to this environment",
            )
        };
        lock().with_context(|| {
            format!(
                "cannot keep generations beside {}\nhint: the prefix's parent folder must be writable",
                self.prefix.display()
            )
        })
    }

    /// Adds the plan's packages, whose outputs are given by node. `lock` lets them be made again.
    /// Returns what `change` does.
    pub fn install(
        &self,
        store: Store,
        plan: &Plan,
        outputs: &[Option<Digest>],
        lock: Option<&str>,
    ) -> Result<Changed> {
        self.change(store, |generation| {
            for name in plan
                .requested
                .iter()
                .map(|index| &plan.nodes[*index].package.name)
            {
                generation.locks.remove(name);
                generation
                    .locks
                    .extend(lock.map(|text| (name.clone(), text.to_owned())));
            }
            generation
                .add(plan, outputs)
                .into_iter()
                .for_each(event::warn);
            Ok(())
        })
    }

    /// Applies `edit`. Returns the generation that is then current, and whether it is new.
    pub fn change(
        &self,
        store: Store,
        edit: impl FnOnce(&mut Generation) -> Result<()>,
    ) -> Result<Changed> {
        let _lock = self.lock()?;
        let current = self.current()?;
        let old = current
            .map(|number| self.generation(number))
            .transpose()?
            .unwrap_or_default();
        let mut new = Generation {
            prefix: self.prefix.clone(),
            ..old.clone()
        };
        edit(&mut new)?;
        self.register(store.root)?;
        if let Some(number) =
            current.filter(|number| new.has_same_content(&old) && self.tree(*number).is_dir())
        {
            return Ok(Changed {
                number,
                is_new: false,
            });
        }
        let number = self.numbers()?.last().map_or(1, |last| last + 1);
        let tree = self.tree(number);
        // A generation exists once it has a record; a tree without one is a killed run's.
        files::remove(&tree)?;
        let made = self
            .fill(&tree, &new, store)
            .and_then(|()| state::write(&self.record_path(number), &new));
        if let Err(error) = made.and_then(|()| self.switch_to(number)) {
            let _ = self.delete(number);
            return Err(error);
        }
        Ok(Changed {
            number,
            is_new: true,
        })
    }

    fn tree(&self, number: u32) -> PathBuf {
        self.home.join(number.to_string())
    }

    fn fill(&self, tree: &Path, generation: &Generation, store: Store) -> Result<()> {
        let outputs = generation.outputs(store)?;
        if let Some((name, output)) = outputs
            .iter()
            .find(|(_, output)| !output.manifest.relocate.is_empty())
        {
            let file = output.manifest.relocate.first().map_or("", String::as_str);
            check_spelling(&generation.prefix, &format!("{name}'s {file}"))?;
        }
        let outputs: Vec<_> = outputs
            .iter()
            .map(|(name, output)| (*name, output))
            .collect();
        store::merge(&outputs, tree, Some(&generation.prefix))?;
        let folders = files::walk(tree)?
            .into_iter()
            .filter(|(_, kind)| kind.is_dir());
        folders
            .map(|(path, _)| tree.join(path))
            .chain([tree.to_owned()])
            .try_for_each(|f| files::set_mode(&f, 0o555))
    }

    /// Tells `gc` about this environment.
    fn register(&self, root: &Root) -> Result<()> {
        let name = Digest::of(self.prefix.as_os_str().as_bytes()).to_string();
        let link = root.area(Area::Prefixes).join(name);
        files::create_parent(&link)?;
        if !link.is_symlink() {
            fs::os::unix::fs::symlink(&self.prefix, link)?;
        }
        Ok(())
    }

    /// One rename changes what the prefix leads to.
    fn switch_to(&self, number: u32) -> Result<()> {
        let next = self.home.join("next");
        files::remove(&next)?;
        let target = Path::new(self.home.file_name().unwrap_or_default()).join(number.to_string());
        fs::os::unix::fs::symlink(target, &next)?;
        if !self.prefix.is_symlink() && self.prefix.is_dir() {
            fs::remove_dir(&self.prefix)
                .context("the prefix must become a link\nhint: if it is a mount point, name a folder inside it")?;
        }
        Ok(fs::rename(next, &self.prefix)?)
    }

    /// Goes to generation `to`, or else to the one before the current. Returns its number.
    pub fn roll_back(&self, to: Option<u32>) -> Result<u32> {
        self.open()?;
        let _lock = self.lock()?;
        let current = self.open()?.number;
        let numbers = self.numbers()?;
        let found = numbers
            .iter()
            .rfind(|number| to.map_or(**number < current, |to| **number == to));
        let Some(number) = found else {
            let wanted = to.map_or(format!("before {current}"), |to| to.to_string());
            bail!(
                "there is no generation {wanted}\nhint: the generations are {}",
                listed(numbers)
            );
        };
        self.switch_to(*number)?;
        Ok(*number)
    }

    fn delete(&self, number: u32) -> Result<()> {
        files::remove(&self.record_path(number))?;
        files::remove(&self.tree(number))
    }
}

/// A prefix goes into scripts and CMake files as it is, where these characters would be read as code.
pub fn check_spelling(prefix: &Path, file: &str) -> Result<()> {
    let path = prefix.to_string_lossy();
    if let Some(character) = path
        .chars()
        .find(|c| c.is_control() || "\"'`$\\;:&|<>()#".contains(*c))
    {
        bail!(
            "the prefix has {character:?} in it, which would break {file}\nhint: choose another path"
        );
    }
    if path.contains(' ') {
        event::warn("the prefix has a space in it, which hipcc and many scripts cannot handle");
    }
    Ok(())
}
