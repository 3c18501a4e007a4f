//! What `new` starts from: a URL, a local archive or checkout, or a Debian source package.

use super::file_name;
use crate::{
    diagnostic::{Diagnose, Diagnostic, Kind, event},
    files,
    host::child,
    recipe::{self, Version},
    source::{
        self, Fetcher,
        debian::{PackageFile, PackageKind, SEARCHED_SUITES, index::IndexedFile},
        git,
    },
    text::{listed, secrets},
};
use anyhow::{Result, bail, ensure};
use std::path::{Path, PathBuf};
use toml_edit::InlineTable;
use url::Url;

pub enum Start {
    Archive(Url),
    Checkout {
        folder: PathBuf,
        commit: String,
    },
    Debian {
        package: String,
        suite: String,
        file: IndexedFile,
    },
}

impl Start {
    /// For a Debian package, `version` chooses among the versions that Debian has.
    pub fn find(text: &str, version: Option<&Version>, fetcher: &Fetcher) -> Result<Self> {
        if let Some(package) = text.strip_prefix("debian:") {
            return in_debian(package, version, fetcher);
        }
        if text.contains("://") {
            let url = text
                .parse()
                .or_diagnose(|| usage(format!("`{text}` is not a URL")))?;
            return Ok(Self::Archive(url));
        }
        let path = Path::new(text).canonicalize().or_diagnose(|| {
            usage(format!("there is no file `{text}`"))
                .hint("give a URL, an archive, a git checkout, or debian:PACKAGE")
        })?;
        if !path.is_dir() {
            // Symbolic links are not resolved, since the link's own name may hold the version.
            let named = files::normalize(&std::path::absolute(text)?);
            return Ok(Self::Archive(Url::from_file_path(named).expect("absolute")));
        }
        let head = child::command("git", ["--git-dir=.git", "rev-parse", "HEAD"]).dir(&path);
        let commit = child::output("git", &head).or_diagnose(|| {
            diagnostic!("{text} is not the top of a git checkout with a commit")
                .hint("a recipe needs a source that cannot change: commit the folder, or name an archive of it")
        })?;
        Ok(Self::Checkout {
            folder: path,
            commit: commit.trim().to_owned(),
        })
    }

    /// The package's name and version, as far as the source shows them.
    pub fn guess(&self) -> (Option<String>, Option<String>) {
        match self {
            Self::Archive(url) => file_name::guess(url.as_str()).unzip(),
            Self::Checkout { folder, .. } => (Some(files::name_of(folder).to_lowercase()), None),
            Self::Debian { package, file, .. } => (
                Some(package.clone()),
                Some(file.upstream_version().to_owned()),
            ),
        }
    }

    pub fn homepage(&self) -> Option<&str> {
        match self {
            Self::Debian { file, .. } => file.homepage.as_deref(),
            _ => None,
        }
    }

    /// Unpacks the source into `folder`, and returns its entry for the recipe's `sources`.
    pub fn unpack(
        &self,
        name: &str,
        version: &Version,
        fetcher: &Fetcher,
        folder: &Path,
    ) -> Result<InlineTable> {
        let (archive, entry) = match self {
            Self::Archive(url) => {
                let url = url.as_str();
                let (archive, digest) = fetcher.unverified(name, version, url)?;
                let public = secrets::without_hidden_login(&secrets::without_passwords(url));
                if public != url {
                    let warning =
                        diagnostic!("the recipe has {public}, without what may be credentials");
                    event::warn(
                        warning
                            .hint("put a login in ~/.netrc; a query must be written back by hand"),
                    );
                }
                let entry = [("url", &public), ("sha256", &digest.to_string())];
                (archive, InlineTable::from_iter(entry))
            }
            Self::Checkout { folder, commit } => {
                let url = Url::from_file_path(folder).expect("absolute");
                event::note(format!(
                    "the source is commit {commit}, without any uncommitted change"
                ));
                let archive = git::archive(&fetcher.downloads, url.as_str(), commit, None, None)?;
                let entry = [("git", url.as_str()), ("commit", commit)];
                (archive, InlineTable::from_iter(entry))
            }
            Self::Debian {
                package,
                suite,
                file,
            } => {
                let archive = fetcher.debian_file(&PackageFile {
                    package,
                    kind: PackageKind::Source,
                    suite,
                    version: file.upstream_version(),
                    sha256: file.sha256,
                })?;
                let debian = [
                    ("source", package),
                    ("suite", suite),
                    ("sha256", &file.sha256.to_string()),
                ];
                (
                    archive,
                    InlineTable::from_iter([("debian", InlineTable::from_iter(debian))]),
                )
            }
        };
        source::unpack(&archive, None, folder, None)?;
        Ok(entry)
    }
}

fn usage(message: String) -> Diagnostic {
    Diagnostic::new(message).kind(Kind::Usage)
}

/// `text` is `PACKAGE` or `PACKAGE/SUITE`, as apt writes it.
fn in_debian(text: &str, version: Option<&Version>, fetcher: &Fetcher) -> Result<Start> {
    let (package, suites) = match text.split_once('/') {
        Some((package, suite)) => (package, vec![suite]),
        None => (text, SEARCHED_SUITES.to_vec()),
    };
    ensure!(
        recipe::is_name(package) && suites.iter().all(|suite| recipe::is_name(suite)),
        usage(format!("`{text}` is not a Debian package"))
            .hint("write debian:PACKAGE or debian:PACKAGE/SUITE")
    );
    ensure!(
        !fetcher.offline,
        diagnostic!("--offline was given, so Debian cannot be searched").kind(Kind::Fetch)
    );
    ensure!(
        fetcher.debian.apt.is_set_up(),
        diagnostic!("this machine's apt is not set up for Debian")
            .hint("give the archive's URL or path")
    );
    let mut other_versions = String::new();
    for suite in &suites {
        let files = fetcher
            .debian
            .apt
            .files(package, PackageKind::Source, suite)?;
        for file in files.iter().filter(|file| !file.is_component()) {
            if version.is_some_and(|version| version.as_str() != file.upstream_version()) {
                other_versions += &format!("\n{suite} has {}", file.upstream_version());
                continue;
            }
            for component in files.iter().filter(|other| other.is_component()) {
                event::warn(format!(
                    "the recipe leaves out {component}; add it as a source with `into`"
                ));
            }
            return Ok(Start::Debian {
                package: package.to_owned(),
                suite: suite.to_string(),
                file: file.clone(),
            });
        }
    }
    let has = if other_versions.is_empty() {
        "no source package"
    } else {
        "only other versions of"
    };
    bail!(
        diagnostic!(
            "Debian has {has} {package} in {}{other_versions}",
            listed(suites)
        )
        .kind(Kind::Fetch)
    )
}
