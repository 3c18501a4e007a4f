//! Which files of a local folder are its source, and which of those are newer than others.
//!
//! In a checkout the source is what git sees: the tracked files, and those that it does not ignore.
//!
//! `make` must not take an old product for up to date, but real times differ from one clone to the
//! next, so they cannot go into a digest. Where `make` may read times, each file gets a rank in place
//! of one: untracked files come first, in the order of their times, then tracked ones, then edited ones.

use crate::{
    diagnostic::event,
    files,
    recipe::schema::System,
    source::{
        git::{SUBMODULE_MODE, command},
        limits::Unpacked,
    },
    text::listed,
};
use anyhow::{Context, Result};
use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

const MAKEFILES: [&str; 5] = [
    "GNUmakefile",
    "Makefile",
    "Makefile.am",
    "Makefile.in",
    "makefile",
];

/// No key that signs caches is larger.
const KEY_BYTES: u64 = 1024;
/// How minisign's secret keys start in base64, with a password and without one.
const KEY_STARTS: [&str; 2] = ["RWRTY0Iy", "RWQAAEIy"];

const IGNORED: &str = "ignored by git";
const NAMED_FOR_EACH_REASON: usize = 6;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Untracked,
    Tracked,
    Edited,
}

pub struct File {
    state: State,
    modified: SystemTime,
}

pub struct Listing {
    pub folder: PathBuf,
    /// By their paths in the folder, as the other fields are.
    pub files: BTreeMap<PathBuf, File>,
    /// What is no source, and why.
    left_out: BTreeMap<PathBuf, &'static str>,
    excluded: Vec<PathBuf>,
    /// Saves looking at a folder again for each of its files.
    admitted: BTreeSet<PathBuf>,
    size: Unpacked,
}

impl Listing {
    /// `excluded` is relative to the folder.
    pub fn of(folder: &Path, excluded: &[PathBuf]) -> Result<Self> {
        let mut listing = Self {
            folder: folder.into(),
            files: BTreeMap::new(),
            left_out: BTreeMap::new(),
            excluded: excluded.into(),
            admitted: BTreeSet::new(),
            size: Unpacked::default(),
        };
        let top = Path::new("");
        let real = files::resolve(folder);
        let is_in_checkout = real.ancestors().any(|it| it.join(".git").exists());
        if is_in_checkout {
            listing.add_checkout(top)?;
        }
        // An archive may have been unpacked in a folder that some checkout around it ignores.
        if listing.files.is_empty() && !folder.join(".git").exists() {
            listing.left_out.clear();
            listing.add_folder(top)?;
        }
        Ok(listing)
    }

    pub fn name_what_is_left_out(&self) {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for (path, reason) in &self.left_out {
            by_reason.entry(reason).or_default().push(path.display());
        }
        for (reason, paths) in by_reason {
            let mut names = listed(paths.iter().take(NAMED_FOR_EACH_REASON));
            if paths.len() > NAMED_FOR_EACH_REASON {
                names += &format!(" and {} more", paths.len() - NAMED_FOR_EACH_REASON);
            }
            event::note(format!(
                "left out of {}, as {reason}: {names}",
                self.folder.display()
            ));
        }
    }

    fn add_checkout(&mut self, checkout: &Path) -> Result<()> {
        let folder = self.folder.join(checkout);
        let list = |options: &[&str]| {
            let args = [&["ls-files", "-z"], options].concat();
            command::records(&command::in_checkout(&folder, &args))
                .with_context(|| format!("cannot list the checkout {}", folder.display()))
        };
        let path_of = |name: &[u8]| checkout.join(OsStr::from_bytes(name));
        let edited = BTreeSet::from_iter(list(&["--modified"])?);
        // A file with a merge conflict is listed several times.
        let mut tracked = BTreeMap::new();
        for record in list(&["--stage"])? {
            let tab = memchr::memchr(b'\t', &record).context("cannot read git's list")?;
            let is_submodule = record.starts_with(SUBMODULE_MODE.as_bytes());
            tracked.insert(record[tab + 1..].to_vec(), is_submodule);
        }
        for (name, is_submodule) in tracked {
            match is_submodule {
                true => self.add_folder(&path_of(&name))?,
                false if edited.contains(&name) => self.add_file(&path_of(&name), State::Edited)?,
                false => self.add_file(&path_of(&name), State::Tracked)?,
            }
        }
        for name in list(&["--others", "--exclude-standard"])? {
            // Git names another checkout in this one, and not its files.
            match name.strip_suffix(b"/") {
                Some(inner) => self.add_folder(&path_of(inner))?,
                None => self.add_file(&path_of(&name), State::Untracked)?,
            }
        }
        for name in list(&["--others", "--ignored", "--exclude-standard", "--directory"])? {
            if self.admits(&path_of(&name), true) {
                self.left_out.insert(path_of(&name), IGNORED);
            }
        }
        Ok(())
    }

    fn add_folder(&mut self, start: &Path) -> Result<()> {
        let mut pending = vec![start.to_owned()];
        while let Some(folder) = pending.pop() {
            let real = self.folder.join(&folder);
            let is_top = folder.as_os_str().is_empty();
            if !is_top && (real.is_symlink() || !real.is_dir() || !self.admits(&folder, false)) {
                continue;
            }
            if real.join(".git").exists() {
                self.add_checkout(&folder)?;
                continue;
            }
            for child in files::children(&real)? {
                let path = child.strip_prefix(&self.folder)?.to_owned();
                if child.is_dir() && !child.is_symlink() {
                    pending.push(path);
                } else {
                    self.add_file(&path, State::Untracked)?;
                }
            }
        }
        Ok(())
    }

    /// Each file with its rank in a build by `system`. A file with a higher rank counts as newer.
    pub(super) fn ranked(&self, system: System) -> impl Iterator<Item = (&PathBuf, i64)> {
        let is_makefile = |path: &PathBuf| {
            MAKEFILES.iter().any(|name| path.ends_with(name))
                || path.extension().is_some_and(|end| end == "mk")
        };
        let reads_times = match system {
            System::Autotools | System::Script => self.files.keys().any(is_makefile),
            // Setuptools keeps the copies that an earlier build has left, unless they are older.
            System::Python => self.files.keys().any(|path| path.starts_with("build")),
            // These start in an empty build folder, where nothing can be stale.
            System::Cmake | System::Meson | System::Bundle => false,
        };
        let untracked = self
            .files
            .values()
            .filter(|it| it.state == State::Untracked);
        let times = Vec::from_iter(BTreeSet::from_iter(untracked.map(|it| it.modified)));
        self.files.iter().map(move |(path, file)| {
            let rank = match file.state {
                _ if !reads_times => 0,
                State::Untracked => {
                    let older = times.partition_point(|time| *time < file.modified);
                    older as i64 - times.len() as i64
                }
                State::Tracked => 0,
                State::Edited => 1,
            };
            (path, rank)
        })
    }

    fn add_file(&mut self, path: &Path, state: State) -> Result<()> {
        // A tracked file may have been deleted, or its folder replaced by a link.
        let Some(real) = files::inside(&self.folder, path).ok() else {
            return Ok(());
        };
        let Ok(metadata) = real.symlink_metadata() else {
            return Ok(());
        };
        if metadata.is_dir() || !self.admits(path, state != State::Untracked) {
            return Ok(());
        }
        if !metadata.is_file() && !metadata.is_symlink() {
            self.left_out.insert(path.into(), "special files");
        } else if metadata.is_file() && metadata.len() <= KEY_BYTES && is_secret_key(&real) {
            self.left_out.insert(path.into(), "signing keys");
        } else if state == State::Untracked && LOGIN_FILES.iter().any(|it| path.ends_with(it)) {
            self.left_out.insert(path.into(), "logins");
        } else {
            self.size
                .admit(1, metadata.len())
                .with_context(|| format!("{} is too large", self.folder.display()))?;
            let file = File {
                state,
                modified: metadata.modified()?,
            };
            self.files.insert(path.into(), file);
        }
        Ok(())
    }

    /// Whether `path` and the folders above it may be source. Notes why, if not.
    fn admits(&mut self, path: &Path, is_tracked: bool) -> bool {
        let mut part = PathBuf::new();
        for name in path {
            part.push(name);
            if self.admitted.contains(&part) {
                continue;
            }
            let real = self.folder.join(&part);
            if name == ".git" || self.excluded.contains(&part) || is_rocbuilds(&real) {
                return false;
            }
            if !is_cmakes(&real) {
                self.admitted.insert(part.clone());
            } else if !is_tracked {
                self.left_out.insert(part, "made by CMake");
                return false;
            }
        }
        true
    }
}

/// A CI job may write these into its checkout, from where they would reach a mirror.
const LOGIN_FILES: [&str; 4] = [
    ".netrc",
    ".git-credentials",
    ".docker/config.json",
    ".aws/credentials",
];

/// Whether this is a project's own file, an environment or a root, which change as rocbuild runs.
fn is_rocbuilds(path: &Path) -> bool {
    let name = files::name_of(path);
    let ends = [".lock", ".toml", ".pub"];
    let is_projects = name.starts_with("rocbuild.") && ends.iter().any(|end| name.ends_with(end));
    let is_generations = |path: &Path| files::name_of(path).ends_with(".rocbuild");
    let is_environment = path
        .read_link()
        .is_ok_and(|target| target.parent().is_some_and(is_generations));
    is_projects || is_generations(path) || is_environment || path.join("rocbuild.json").exists()
}

/// Whether this is a build folder, or what `cmake .` leaves among the sources.
fn is_cmakes(path: &Path) -> bool {
    let is_build_folder =
        path.join("CMakeCache.txt").exists() && !path.join("CMakeLists.txt").exists();
    is_build_folder || path.ends_with("CMakeCache.txt") || path.ends_with("CMakeFiles")
}

/// Whether this is a key that signs caches, which must never reach a mirror.
fn is_secret_key(path: &Path) -> bool {
    let is_key = |line: &str| {
        KEY_STARTS
            .iter()
            .any(|it| line.trim_start().starts_with(it))
    };
    std::fs::read_to_string(path).is_ok_and(|text| text.lines().any(is_key))
}
