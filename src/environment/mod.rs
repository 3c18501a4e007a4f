//! Environments: merged trees, each a link to the current one of its generations.

pub mod gc;
pub mod generation;
pub mod origins;
pub mod verify;

use crate::{
    diagnostic::Diagnose,
    digest::Digest,
    event, files,
    key::OutputId,
    plan::{NodeMap, Plan},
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
    path::{Component, Path, PathBuf},
};

const HOME_SUFFIX: &str = ".rocbuild";

#[derive(Clone)]
pub struct Environment {
    /// Where users find it.
    pub prefix: PathBuf,
    /// The hidden folder beside the prefix that holds the generations.
    home: PathBuf,
    /// What new generations record as having made them.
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
    /// The environment at `prefix`, or the root's own. It need not exist.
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
        let parent = without_parent_steps(parent);
        let prefix = parent.join(name);
        check_apart(root, &prefix)?;
        Ok(Self {
            home: parent.join(format!(".{}{HOME_SUFFIX}", name.display())),
            prefix,
            command: None,
        })
    }

    /// Every environment that has been made from this root.
    pub fn all(root: &Root) -> Result<Vec<Self>> {
        let links = files::children(&root.area(Area::Prefixes))?;
        let mut prefixes = links
            .iter()
            .map(fs::read_link)
            .collect::<Result<BTreeSet<_>, _>>()?;
        // When a root is moved, its own environments move too, but its links to them go stale.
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
            if is_ours && let Ok(number) = files::name_of(&target).parse() {
                return Ok(self.record_path(number).exists().then_some(number));
            }
        } else if files::children(&self.prefix).is_ok_and(|entries| entries.is_empty()) {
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
            diagnostic!("nothing is installed at {}", self.prefix.display())
                .hint("run `rocbuild install`, or name another --prefix")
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
            .map(Generation::migrated)
            .with_context(|| format!("there is no generation {number}"))
    }

    fn record_path(&self, number: u32) -> PathBuf {
        self.home.join(format!("{number}.json"))
    }

    /// Refuses a prefix that cannot be used, and keeps other processes from changing it.
    pub fn lock(&self) -> Result<Lock> {
        self.current()?;
        let mut parents = self.prefix.ancestors().skip(1);
        if let Some(outer) = parents.find(|path| is_environment(path)) {
            bail!(
                diagnostic!("the prefix is inside the environment {}", outer.display())
                    .hint("put it beside that")
            );
        }
        self.lock_home().or_diagnose(|| {
            diagnostic!("cannot keep generations beside {}", self.prefix.display())
                .hint("the prefix's parent folder must be writable")
        })
    }

    fn lock_home(&self) -> Result<Lock> {
        if !self.home.exists() {
            fs::create_dir_all(&self.home)?;
            // Everyone may read the trees in it, so the umask must not close the way to them.
            files::set_mode(&self.home, 0o755)?;
        }
        Lock::exclusive(
            &self.home.join("lock"),
            "another change to this environment",
        )
    }

    /// Adds the plan's packages, whose outputs are given by node. If `is_exact`, all others go.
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
        if let Some(number) = current
            && new.has_same_content(&old)
            && self.tree(number).is_dir()
        {
            // Other options or recipes may give the same files, and repair should use the newest.
            if new.installs != old.installs {
                state::write(&self.record_path(number), &new)?;
            }
            return Ok(Changed {
                number,
                is_new: false,
            });
        }
        let number = self.numbers()?.last().map_or(1, |last| last + 1);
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
            let _ = self.delete(number);
            return Err(error);
        }
        Ok(Changed {
            number,
            is_new: true,
        })
    }

    fn create(&self, number: u32, generation: &Generation, store: Store) -> Result<()> {
        self.fill(&self.tree(number), generation, store)?;
        state::write(&self.record_path(number), generation)?;
        self.switch_to(number)
    }

    fn tree(&self, number: u32) -> PathBuf {
        self.home.join(number.to_string())
    }

    fn fill(&self, tree: &Path, generation: &Generation, store: Store) -> Result<()> {
        let outputs = generation.outputs(store)?;
        for (name, output) in &outputs {
            if let Some(file) = output.manifest.relocate.first() {
                check_spelling(&generation.prefix, &format!("{name}'s {file}"))?;
                break;
            }
        }
        let named: Vec<_> = outputs
            .iter()
            .map(|(name, output)| (*name, output))
            .collect();
        store::merge(&named, tree, Some(&generation.prefix))?;
        generation.write_additions(&outputs, tree, &generation.prefix)?;
        for (path, kind) in files::walk(tree)? {
            if kind.is_dir() {
                files::set_mode(&tree.join(path), 0o555)?;
            }
        }
        files::set_mode(tree, 0o555)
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
            fs::remove_dir(&self.prefix).or_diagnose(|| {
                diagnostic!("the prefix must become a link")
                    .hint("if it is a mount point, name a folder inside it")
            })?;
        }
        Ok(fs::rename(next, &self.prefix)?)
    }

    /// Goes to generation `to`, or else to the one that the current one replaced. Returns its number.
    pub fn roll_back(&self, to: Option<u32>) -> Result<u32> {
        // Checked before locking, which would create the folder of generations.
        self.open()?;
        let _lock = self.lock()?;
        let current = self.open()?.number;
        let numbers = self.numbers()?;
        let to = to.or(self.generation(current)?.previous);
        let found = match to {
            Some(to) => numbers.iter().find(|number| **number == to),
            // Older records do not name the one that they replaced.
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
        self.switch_to(*number)?;
        Ok(*number)
    }

    fn delete(&self, number: u32) -> Result<()> {
        files::remove(&self.record_path(number))?;
        files::remove(&self.tree(number))
    }
}

/// Text files will hold the prefix, so it must not depend on a folder that `..` passes through.
fn without_parent_steps(path: &Path) -> PathBuf {
    if !path.components().any(|part| part == Component::ParentDir) {
        return path.to_owned();
    }
    path.canonicalize()
        .unwrap_or_else(|_| files::normalize(path))
}

fn check_apart(root: &Root, prefix: &Path) -> Result<()> {
    const HINT: &str = "keep --prefix and --root apart";
    let shown = prefix.display();
    ensure!(
        !root.path().starts_with(prefix),
        diagnostic!("the prefix {shown} would hold the root").hint(HINT)
    );
    for area in Area::SWEPT.into_iter().chain(Area::CACHES) {
        ensure!(
            !prefix.starts_with(root.area(area)),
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

/// A prefix goes into scripts and CMake files as it is, where these characters would be read as code.
pub fn check_spelling(prefix: &Path, file: &str) -> Result<()> {
    let path = prefix.to_string_lossy();
    if let Some(character) = path
        .chars()
        .find(|c| c.is_control() || "\"'`$\\;:&|<>()#".contains(*c))
    {
        bail!(
            diagnostic!("the prefix has {character:?} in it, which would break {file}")
                .hint("choose another path")
        );
    }
    if path.contains(' ') {
        event::warn("the prefix has a space in it, which hipcc and many scripts cannot handle");
    }
    Ok(())
}
