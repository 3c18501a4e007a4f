//! Files of Debian packages, through apt with a private source list. It needs no privileges.

use crate::{
    child,
    digest::Digest,
    event::Task,
    files,
    host::Machine,
    root::{Area, Root},
};
use anyhow::{Context, Error, Result};
use fs_err as fs;
use std::{
    cell::RefCell,
    collections::HashSet,
    fmt,
    path::{Path, PathBuf},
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

/// Debian's archive has moved on from the file that a recipe names.
#[derive(Debug)]
pub struct Withdrawn(String);

impl fmt::Display for Withdrawn {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "Debian no longer serves {}\nhint: use `--sources upstream`, or a `--mirror`",
            self.0
        )
    }
}

/// The Debian archive that this machine's apt uses, if any. It reads only local files.
pub fn archive_url(machine: &Machine) -> Option<String> {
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
    let has = |url: &str, suite: &str| entries.contains(&(url, suite));
    let scored = entries
        .iter()
        .filter(|(_, suite)| SUITES.contains(suite))
        .map(|(url, suite)| {
            let has_updates = has(url, &format!("{suite}-updates"));
            let is_named =
                url.trim_end_matches('/').ends_with("/debian") || url.contains("debian.list");
            let is_codename = !suite.ends_with("stable") && *suite != "testing";
            ((has_updates, is_named, is_codename), *url)
        });
    let likely = scored.filter(|(score, _)| *score != (false, false, false));
    likely
        .rev()
        .max_by_key(|(score, _)| *score)
        .map(|(_, url)| url)
}

pub struct Apt<'a> {
    root: &'a Root,
    machine: &'a Machine,
    updated: RefCell<HashSet<PathBuf>>,
}

impl<'a> Apt<'a> {
    pub fn new(root: &'a Root, machine: &'a Machine) -> Self {
        Self {
            root,
            machine,
            updated: RefCell::default(),
        }
    }

    pub fn download(
        &self,
        package: &str,
        binary: bool,
        suite: &str,
        digest: Digest,
        to: &Path,
    ) -> Result<()> {
        let _lock = self.root.lock_item("apt", "another process's apt")?;
        let _task = Task::start(format!("downloading {package} from Debian {suite}"));
        let state = self.update(if binary { "deb" } else { "deb-src" }, suite)?;
        let query = apt(
            "apt-cache",
            &state,
            &[if binary { "show" } else { "showsrc" }, package],
        );
        // apt-cache fails on a name that it does not know, which means the same as no match.
        let records = query.stderr_null().unchecked().read()?;
        let record = records
            .split("\n\n")
            .find(|record| record.contains(&digest.to_string()));
        let withdrawn = || {
            Error::msg(Withdrawn(format!(
                "{package} with sha256 {digest} in {suite}"
            )))
        };
        let version = record
            .and_then(|record| {
                record
                    .lines()
                    .find_map(|line| line.strip_prefix("Version: "))
            })
            .ok_or_else(withdrawn)?;

        let scratch = self.root.scratch()?;
        let wanted = format!("{package}={version}");
        let args: &[&str] = match binary {
            true => &["download", &wanted],
            false => &[
                "source",
                "--download-only",
                "--tar-only",
                "--only-source",
                &wanted,
            ],
        };
        // apt fails if any file of the package is missing, so the digest is the judge.
        let outcome = child::output("apt-get", &apt("apt-get", &state, args).dir(scratch.path()));
        for file in files::children(scratch.path())? {
            if Digest::of_file(&file).is_ok_and(|found| found == digest) {
                // From a local archive, apt delivers a link.
                fs::copy(file, to)?;
                return Ok(());
            }
        }
        match outcome {
            Err(error) if !error.to_string().contains(" 404 ") => Err(error),
            _ => Err(withdrawn()),
        }
    }

    /// Fetches one index, once in each run, and returns the folder of its state.
    fn update(&self, kind: &str, suite: &str) -> Result<PathBuf> {
        let state = self.root.area(Area::Apt).join(format!("{suite}-{kind}"));
        if self.updated.borrow().contains(&state) {
            return Ok(state);
        }
        let archive = archive_url(self.machine).context(
            "this machine's apt is not set up for Debian\nhint: use `--sources upstream`, or a `--mirror`",
        )?;
        for folder in ["lists/partial", "cache/archives/partial", "empty"] {
            fs::create_dir_all(state.join(folder))?;
        }
        // The recipe's digest vouches for the file, and an older keyring lacks newer suites' keys.
        let options = if kind == "deb" {
            "trusted=yes arch=amd64 target=Packages"
        } else {
            "trusted=yes"
        };
        fs::write(
            state.join("sources.list"),
            format!("{kind} [{options}] {archive} {suite} main\n"),
        )?;
        // The machine's hooks would touch its own caches, and only a file can clear them.
        let hooks = ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"];
        fs::write(
            state.join("apt.conf"),
            hooks
                .map(|hook| format!("#clear APT::Update::{hook};\n"))
                .concat(),
        )?;
        child::output(
            "apt-get update",
            &apt(
                "apt-get",
                &state,
                &["update", "-o", "APT::Update::Error-Mode=any"],
            ),
        )?;
        self.updated.borrow_mut().insert(state.clone());
        Ok(state)
    }
}

fn apt(program: &str, state: &Path, args: &[&str]) -> duct::Expression {
    let places = [
        ("Dir::Etc::SourceList", "sources.list"),
        ("Dir::Etc::SourceParts", "empty"),
        ("Dir::State::Lists", "lists"),
        ("Dir::Cache", "cache"),
    ];
    let places = places.map(|(key, name)| format!("{key}={}", state.join(name).display()));
    let settings = [
        "Dir::State::status=/dev/null",
        "APT::Architecture=amd64",
        "APT::Default-Release=",
        "APT::Sandbox::User=root",
        "Acquire::Languages=none",
    ];
    let config = state.join("apt.conf").display().to_string();
    let settings = places
        .iter()
        .map(String::as_str)
        .chain(settings)
        .flat_map(|setting| ["-o", setting]);
    let all = ["-q", "-c", &config]
        .into_iter()
        .chain(settings)
        .chain(args.iter().copied());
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
        let debian = "http://d.test/ bookworm main\nhttp://m.test/ bookworm main\nhttp://m.test/ bookworm-updates main\n";
        assert_eq!(
            pick_archive(&format!("{vendors}{debian}")),
            Some("http://m.test/")
        );
    }
}
