//! One commit in a scratch repository, with no history.
//!
//! A monorepo is far larger than the folder that a package needs. So the commit comes first with
//! only its trees, which name every file, and then the wanted files come in one request. No command
//! here reads an object that is absent, since git would fetch such objects one by one.

use super::command::{self, command};
use crate::{
    diagnostic::{Hint, event::Task, rocbuild},
    files,
    host::child,
    recipe::location::inner_folder,
    root::Scratch,
    text,
};
use anyhow::{Context, Error, Result, bail, ensure};
use fs_err as fs;
use std::{
    collections::BTreeSet,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

pub const SUBMODULE_MODE: &str = "160000";
const FOLDER_MODE: &str = "040000";
const WITHOUT_FILES: &str = "--filter=blob:none";

/// What git says if a server has no object with the id.
const UNKNOWN_ID: [&str; 3] = [
    "not our ref",
    "couldn't find remote ref",
    "no such remote ref",
];
/// What git says if a server gives out only whole branches and tags.
const ONLY_BY_NAME: [&str; 2] = ["unadvertised object", "does not support shallow"];

struct Entry {
    mode: String,
    id: String,
    path: PathBuf,
}

pub struct Snapshot {
    scratch: Scratch,
    pub url: String,
    pub commit: String,
    offline: bool,
    /// Every file, folder and submodule of the commit, once `read_entries` has run.
    entries: Vec<Entry>,
}

impl Snapshot {
    pub(super) fn new(scratch: Scratch, url: &str, commit: &str, offline: bool) -> Self {
        Self {
            scratch,
            url: url.into(),
            commit: commit.into(),
            offline,
            entries: Vec::new(),
        }
    }

    pub(super) fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    fn git_dir(&self) -> PathBuf {
        self.scratch().join("git")
    }

    fn command(&self, args: &[&str]) -> duct::Expression {
        command(&self.git_dir(), args)
    }

    fn git(&self, args: &[&str]) -> Result<String> {
        child::output("git", &self.command(args).stdin_null())
    }

    fn init_empty(&self) -> Result<()> {
        files::remove(&self.git_dir())?;
        command::init(&self.git_dir(), &self.commit)?;
        // Filters are turned off, since they are programs that the user's own settings name.
        let attributes = self.git_dir().join("info/attributes");
        files::create_parent(&attributes)?;
        Ok(fs::write(attributes, "* -filter\n")?)
    }

    /// Takes the commit from a pack, which must hold all of `folder`.
    pub(super) fn load(&self, pack: &Path, folder: Option<&str>) -> Result<()> {
        self.init_empty()?;
        fs::write(self.git_dir().join("shallow"), format!("{}\n", self.commit))?;
        self.add(pack, folder)
    }

    /// Adds the objects of a pack, which must complete `folder`.
    pub(super) fn add(&self, pack: &Path, folder: Option<&str>) -> Result<()> {
        let indexing = self.command(&["index-pack", "--stdin"]).stdin_path(pack);
        child::output("git", &indexing)?;
        let entries = self.list()?;
        let missing = self.missing(&needed_for(&entries, folder))?;
        ensure!(missing.is_empty(), "the pack lacks some of the files");
        Ok(())
    }

    /// Whether all the files of `folder` are here.
    pub(super) fn holds(&self, folder: Option<&str>) -> Result<bool> {
        Ok(self.missing(&needed_for(&self.entries, folder))?.is_empty())
    }

    fn connect(&self, what: &str) -> Result<Task> {
        ensure!(
            !self.offline || command::is_local(&self.url),
            diagnostic!(
                "--offline was given, and neither the download cache nor a mirror has this commit"
            )
            .hint(Hint::run(
                "run {} with a network first",
                rocbuild("fetch").same_packages()
            ))
        );
        command::set_remote(&self.git_dir(), &self.url)?;
        let url = text::without_passwords(&self.url);
        Ok(Task::start(format!("fetching {what} from {url}")))
    }

    /// Takes the commit from its server, with its files only if `is_whole`.
    pub(super) fn fetch_commit(&self, is_whole: bool) -> Result<()> {
        self.init_empty()?;
        let task = self.connect(&format!("commit {}", &self.commit[..12]))?;
        let options: &[_] = match is_whole {
            true => &["--depth=1"],
            false => &["--depth=1", WITHOUT_FILES],
        };
        if let Err(error) = command::fetch(&self.git_dir(), options, &self.commit, &task) {
            if says(&error, &ONLY_BY_NAME) {
                self.init_empty()?;
                command::set_remote(&self.git_dir(), &self.url)?;
                let named = "+refs/heads/*:refs/heads/*\n+refs/tags/*:refs/tags/*";
                command::fetch(&self.git_dir(), &[], named, &task)?;
            } else if !says(&error, &UNKNOWN_ID) {
                return Err(error);
            }
        }
        if !self.objects()?.contains(&self.commit) {
            bail!(
                diagnostic!("the repository has no such commit")
                    .hint("name a fork as URL#COMMIT; for a commit that is only in your clone, use --with-source")
            );
        }
        Ok(())
    }

    pub(super) fn read_entries(&mut self) -> Result<()> {
        self.entries = self.list()?;
        Ok(())
    }

    fn list(&self) -> Result<Vec<Entry>> {
        let listing = self.command(&["ls-tree", "-r", "-t", "-z", &self.commit]);
        let entry = |record: &Vec<u8>| {
            let (about, path) = record.split_at(memchr::memchr(b'\t', record)?);
            let mut words = str::from_utf8(about).ok()?.split(' ');
            Some(Entry {
                mode: words.next()?.into(),
                id: words.nth(1)?.into(),
                path: OsStr::from_bytes(&path[1..]).into(),
            })
        };
        let records = command::records(&listing.stdin_null())?;
        let entries: Option<_> = records.iter().map(entry).collect();
        entries.context("cannot read git's list of the commit's files")
    }

    fn objects(&self) -> Result<BTreeSet<String>> {
        let all = [
            "cat-file",
            "--batch-all-objects",
            "--batch-check=%(objectname)",
        ];
        Ok(self.git(&all)?.lines().map(String::from).collect())
    }

    /// The ids of those of the files that are not here, one a line.
    fn missing(&self, entries: &[&Entry]) -> Result<String> {
        let present = self.objects()?;
        let files = entries.iter().filter(|it| it.mode != SUBMODULE_MODE);
        let ids = BTreeSet::from_iter(files.map(|entry| &entry.id));
        let missing = ids.into_iter().filter(|id| !present.contains(*id));
        Ok(missing.map(|id| format!("{id}\n")).collect())
    }

    fn fetch_files(&self, entries: &[&Entry], what: &str) -> Result<()> {
        let missing = self.missing(entries)?;
        if !missing.is_empty() {
            let task = self.connect(what)?;
            // The server would leave out the files of any commit that we claim to have.
            self.git(&["config", "fetch.negotiationAlgorithm", "noop"])?;
            match command::fetch(&self.git_dir(), &[WITHOUT_FILES], &missing, &task) {
                Err(error) if says(&error, &ONLY_BY_NAME) => self.fetch_commit(true)?,
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// The paths of the files and submodules.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let entries = self.entries.iter().filter(|it| it.mode != FOLDER_MODE);
        entries.map(|entry| entry.path.as_path())
    }

    /// The path and the commit of each submodule.
    pub fn submodules(&self) -> impl Iterator<Item = (&Path, &str)> {
        let entries = self.entries.iter().filter(|it| it.mode == SUBMODULE_MODE);
        entries.map(|entry| (entry.path.as_path(), entry.id.as_str()))
    }

    pub fn read(&self, path: &Path) -> Result<Option<String>> {
        let is_file = |entry: &&Entry| entry.path == path && entry.mode.starts_with("100");
        let Some(entry) = self.entries.iter().find(is_file) else {
            return Ok(None);
        };
        self.fetch_files(&[entry], &path.display().to_string())?;
        self.git(&["cat-file", "blob", &entry.id]).map(Some)
    }

    /// Checks `folder` out below `tree`, and writes the pack that `load` can take it from.
    pub(super) fn export(&self, folder: Option<&str>, tree: &Path, pack: &Path) -> Result<()> {
        let needed = needed_for(&self.entries, folder);
        self.fetch_files(&needed, folder.unwrap_or("the files"))?;

        files::remove(tree)?;
        files::remove(&self.git_dir().join("index"))?;
        fs::create_dir(tree)?;
        let mut index = Vec::new();
        for Entry { mode, id, path } in &needed {
            index.extend(format!("{mode} {id}\t").bytes());
            index.extend(path.as_os_str().as_bytes());
            index.push(0);
        }
        let in_tree = |args: &[&str]| self.command(&[&["--work-tree=."], args].concat()).dir(tree);
        let indexing = in_tree(&["update-index", "-z", "--index-info"]);
        child::output("git", &indexing.stdin_bytes(index))?;
        child::output("git", &in_tree(&["checkout-index", "--all"]).stdin_null())?;
        // Git passes over a path that it holds to be unsafe, such as one in `.git`.
        for Entry { path, .. } in &needed {
            let is_there = tree.join(path).symlink_metadata().is_ok();
            ensure!(is_there, "git will not check `{}` out", path.display());
        }

        let commit = &self.commit;
        let mut objects = format!("{commit}\n");
        // The id may be an annotated tag's.
        for kind in ["commit", "tree"] {
            objects += &self.git(&["rev-parse", &format!("{commit}^{{{kind}}}")])?;
        }
        let folders = self.entries.iter().filter(|it| it.mode == FOLDER_MODE);
        for entry in folders.chain(needed).filter(|it| it.mode != SUBMODULE_MODE) {
            objects += &format!("{}\n", entry.id);
        }
        let packing = self.command(&["pack-objects", "--quiet", "--stdout"]);
        child::output("git", &packing.stdin_bytes(objects).stdout_path(pack))?;
        Ok(())
    }
}

fn says(error: &Error, phrases: &[&str]) -> bool {
    let message = error.to_string();
    phrases.iter().any(|phrase| message.contains(phrase))
}

/// The files and submodules in `folder`, and git's own files above it, which bear on those.
fn needed_for<'e>(entries: &'e [Entry], folder: Option<&str>) -> Vec<&'e Entry> {
    let folder = PathBuf::from(inner_folder(folder).unwrap_or_default());
    let bears_on_folder = |path: &Path| {
        (path.ends_with(".gitattributes") || path.ends_with(".gitmodules"))
            && path.parent().is_some_and(|above| folder.starts_with(above))
    };
    let leaves = entries.iter().filter(|entry| entry.mode != FOLDER_MODE);
    leaves
        .filter(|entry| entry.path.starts_with(&folder) || bears_on_folder(&entry.path))
        .collect()
}
