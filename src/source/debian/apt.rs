//! Files of Debian packages, through apt with a private source list. It needs no privileges.

use super::{
    index::{self, IndexedFile},
    package_file::{PackageFile, PackageKind},
};
use crate::{
    diagnostic::event::Task,
    digest::Digest,
    files,
    host::{Machine, child},
    root::{Area, Root, Scratch},
    text,
};
use anyhow::{Context, Result, bail, ensure};
use fs_err as fs;
use std::{
    cell::{OnceCell, RefCell},
    collections::{HashMap, HashSet},
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

const SUITES: [&str; 10] = [
    "bullseye",
    "bookworm",
    "trixie",
    "forky",
    "duke",
    "sid",
    "oldstable",
    "stable",
    "testing",
    "unstable",
];

/// How apt says that an archive answered, and lacks an index.
const NOT_THERE: [&str; 3] = [" 404 ", "File not found", "does not have a Release file"];

/// The archive lacks a suite, or the suite's source packages.
#[derive(Debug)]
struct NoIndex(String);

impl fmt::Display for NoIndex {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for NoIndex {}

/// The Debian archive that this machine's apt uses, if any. It reads only local files.
fn archive_url(machine: &Machine) -> Option<String> {
    let format = "$(REPO_URI) $(RELEASE) $(COMPONENT)";
    let args = ["indextargets", "--no-release-info", "--format", format];
    let listing = child::output(
        "apt-get",
        &child::command(machine.program("apt-get")?, args),
    )
    .ok()?;
    pick_archive(&listing).map(str::to_owned)
}

/// Other vendors use Debian's suite names too, but have no `-updates` and seldom end in `/debian`.
fn pick_archive(listing: &str) -> Option<&str> {
    let entries: Vec<(&str, &str)> = listing
        .lines()
        .filter_map(|line| line.strip_suffix(" main")?.split_once(' '))
        .collect();
    // On Ubuntu and its like, a line that ends in `/debian` is some vendor's.
    let is_other_distribution = entries.iter().any(|(_, suite)| {
        suite
            .strip_suffix("-updates")
            .is_some_and(|suite| !SUITES.contains(&suite) && !suite.ends_with("-proposed"))
    });
    let mut best = None;
    // Compared field by field, in order. An entry with no sign of being Debian's is never picked.
    let mut best_score = (false, false, false);
    for &(url, suite) in &entries {
        let has_updates = entries.contains(&(url, &format!("{suite}-updates")));
        let is_named =
            url.trim_end_matches('/').ends_with("/debian") || url.contains("debian.list");
        let is_codename = !suite.ends_with("stable") && suite != "testing";
        let score = (has_updates, is_named, is_codename);
        let may_be_debian = SUITES.contains(&suite) && (has_updates || !is_other_distribution);
        if may_be_debian && score > best_score {
            best = Some(url);
            best_score = score;
        }
    }
    best
}

/// Where apt keeps what it knows of one index.
struct State {
    folder: PathBuf,
    /// Holds the source list, for one run and one user, since the archive's URL may have a login.
    private: Scratch,
}

impl State {
    fn source_list(&self) -> PathBuf {
        self.private.path().join("sources.list")
    }
}

pub struct Apt<'a> {
    root: &'a Root,
    machine: &'a Machine,
    archive: OnceCell<Option<String>>,
    updated: RefCell<HashMap<PathBuf, Arc<State>>>,
}

impl<'a> Apt<'a> {
    pub fn new(root: &'a Root, machine: &'a Machine) -> Self {
        Self {
            root,
            machine,
            archive: OnceCell::new(),
            updated: RefCell::default(),
        }
    }

    pub fn download(&self, wanted: &PackageFile, to: &Path) -> Result<()> {
        let PackageFile {
            package,
            kind,
            suite,
            sha256: digest,
            ..
        } = *wanted;
        let _lock = self.root.lock_item("apt", "another process's apt")?;
        let _task = Task::start(format!("downloading {package} from Debian {suite}"));
        let state = self.update(kind, suite)?;
        let files = indexed_files(&state, package, kind)?;
        let Some(file) = files.iter().find(|file| file.sha256 == digest) else {
            ensure!(!files.is_empty(), "{suite} has no package of that name");
            let others = Vec::from_iter(files.iter().map(ToString::to_string));
            bail!("{suite} has {}", others.join("; "));
        };

        let scratch = self.root.scratch()?;
        let wanted = format!("{package}={}", file.package_version);
        let args: &[&str] = match kind {
            PackageKind::Binary => &["download", &wanted],
            PackageKind::Source => &[
                "source",
                "--download-only",
                "--tar-only",
                "--only-source",
                &wanted,
            ],
        };
        // apt fails if any file of the package is missing, so look for our file even after a failure.
        let outcome = child::output("apt-get", &apt("apt-get", &state, args).dir(scratch.path()));
        for file in files::children(scratch.path())? {
            if Digest::of_file(&file).is_ok_and(|found| found == digest) {
                // Copied, not moved: from a local archive, apt delivers a symbolic link.
                fs::copy(file, to)?;
                return Ok(());
            }
        }
        outcome?;
        bail!("apt-get did not deliver {}", file.name)
    }

    /// The files that a suite lists for a package; none if the archive lacks the suite.
    pub fn files(&self, package: &str, kind: PackageKind, suite: &str) -> Result<Vec<IndexedFile>> {
        let _lock = self.root.lock_item("apt", "another process's apt")?;
        let _task = Task::start(format!("looking for {package} in Debian {suite}"));
        match self.update(kind, suite) {
            Ok(state) => indexed_files(&state, package, kind),
            Err(error) if error.is::<NoIndex>() => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }

    pub fn is_set_up(&self) -> bool {
        self.archive().is_some()
    }

    fn archive(&self) -> Option<&str> {
        self.archive
            .get_or_init(|| archive_url(self.machine))
            .as_deref()
    }

    /// Fetches one index, once in each run, and returns its state.
    fn update(&self, kind: PackageKind, suite: &str) -> Result<Arc<State>> {
        // Signatures go unchecked: the recipe's digest verifies the file, and an older keyring
        // lacks newer suites' keys.
        let (list_type, options) = match kind {
            PackageKind::Binary => ("deb", "trusted=yes arch=amd64 target=Packages"),
            PackageKind::Source => ("deb-src", "trusted=yes"),
        };
        let area = self.root.area(Area::Apt);
        let folder = area.join(format!("{suite}-{list_type}"));
        if let Some(state) = self.updated.borrow().get(&folder) {
            return Ok(state.clone());
        }
        let archive = self
            .archive()
            .context("this machine's apt is not set up for Debian")?;
        for inner in ["lists/partial", "cache/archives/partial", "empty"] {
            fs::create_dir_all(folder.join(inner))?;
        }
        // Older releases left their lists here. Another user's may not be ours to remove.
        for older in files::children(&area)? {
            let _ = fs::remove_file(older.join("sources.list"));
        }
        let private = self.root.scratch()?;
        files::set_mode(private.path(), 0o700)?;
        let state = Arc::new(State { folder, private });
        fs::write(
            state.source_list(),
            format!("{list_type} [{options}] {archive} {suite} main\n"),
        )?;
        // The machine's hooks would touch its own caches, and only a file can clear them.
        let hooks = ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"];
        fs::write(
            state.folder.join("apt.conf"),
            hooks
                .map(|hook| format!("#clear APT::Update::{hook};\n"))
                .concat(),
        )?;
        let update = apt(
            "apt-get",
            &state,
            &["update", "-o", "APT::Update::Error-Mode=any"],
        );
        if let Err(error) = child::output("apt-get update", &update) {
            let message = error.to_string();
            if !NOT_THERE.iter().any(|sign| message.contains(sign)) {
                return Err(error);
            }
            let archive = text::without_passwords(archive);
            bail!(NoIndex(format!(
                "{archive} has no `{list_type}` index for {suite}"
            )));
        }
        self.updated
            .borrow_mut()
            .insert(state.folder.clone(), state.clone());
        Ok(state)
    }
}

fn indexed_files(state: &State, package: &str, kind: PackageKind) -> Result<Vec<IndexedFile>> {
    let args: &[&str] = match kind {
        PackageKind::Binary => &["show", package],
        PackageKind::Source => &["showsrc", "--only-source", package],
    };
    // apt-cache fails on a name that it does not know, which means the same as no match.
    let records = apt("apt-cache", state, args)
        .stderr_null()
        .unchecked()
        .read()?;
    let mut files = index::parse(&records);
    // Several revisions of a package share one archive.
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.sha256));
    Ok(files)
}

/// An apt command that keeps its lists and caches in `state`.
fn apt(program: &str, state: &State, args: &[&str]) -> duct::Expression {
    let places = [
        ("Dir::Etc::SourceList", state.source_list()),
        ("Dir::Etc::SourceParts", state.folder.join("empty")),
        ("Dir::State::Lists", state.folder.join("lists")),
        ("Dir::Cache", state.folder.join("cache")),
    ];
    let settings = [
        "Dir::State::status=/dev/null",
        "APT::Architecture=amd64",
        "APT::Default-Release=",
        "APT::Sandbox::User=root",
        "Acquire::Languages=none",
    ];
    let config = state.folder.join("apt.conf").display().to_string();
    let mut all = vec!["-q".to_owned(), "-c".to_owned(), config];
    for (key, path) in places {
        all.extend(["-o".to_owned(), format!("{key}={}", path.display())]);
    }
    for setting in settings {
        all.extend(["-o".to_owned(), setting.to_owned()]);
    }
    all.extend(args.iter().map(|arg| arg.to_string()));
    child::command(program, all).env("LC_ALL", "C")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vendors_are_not_taken_for_debian() {
        let vendors =
            "http://a.test/apt/ stable main\nhttp://b.test/linux/debian/ bookworm stable\n";
        assert_eq!(
            pick_archive(&format!("{vendors}http://c.test/ubuntu/ noble main\n")),
            None
        );
        let ubuntu = "http://c.test/ubuntu/ noble main\nhttp://c.test/ubuntu/ noble-updates main\n";
        for suite in ["stable", "bookworm"] {
            let listing = format!("http://v.test/debian/ {suite} main\n{ubuntu}");
            assert_eq!(pick_archive(&listing), None);
        }
        let debian = "http://d.test/ bookworm main\nhttp://m.test/ bookworm main\n\
            http://m.test/ bookworm-updates main\n";
        assert_eq!(
            pick_archive(&format!("{vendors}{debian}")),
            Some("http://m.test/")
        );
    }
}
