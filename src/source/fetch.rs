//! Finds a source by its digest: in the download cache, then in mirrors, then at its origin.

use super::{
    archive,
    debian::{Apt, Withdrawn},
    git,
    http::{self, Http},
    mirror::Mirror,
};
use crate::{
    diagnostic,
    digest::Digest,
    event, files,
    host::Machine,
    plan::{Package, package::Location},
    recipe::{Version, schema::Source},
    root::{Area, Root, state},
    text,
};
use anyhow::{Context, Result, anyhow, ensure};
use fs_err as fs;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

pub struct Fetcher<'a> {
    pub root: &'a Root,
    pub offline: bool,
    mirrors: Vec<Mirror>,
    http: Http,
    apt: Apt<'a>,
}

/// Which package, version and URL a cached archive has been fetched for.
#[derive(Default, Serialize, Deserialize)]
struct Uses {
    uses: BTreeSet<(String, String, String)>,
}

impl<'a> Fetcher<'a> {
    pub fn new(
        root: &'a Root,
        machine: &'a Machine,
        mirrors: &[String],
        offline: bool,
    ) -> Result<Self> {
        let mut mirrors: Vec<_> = mirrors
            .iter()
            .map(|text| Mirror::new(text))
            .collect::<Result<_>>()?;
        mirrors.retain(|mirror| !offline || mirror.is_local());
        Ok(Self {
            root,
            offline,
            mirrors,
            http: Http::default(),
            apt: Apt::new(root, machine),
        })
    }

    /// A verified archive for each of a package's sources.
    pub fn package(&self, package: &Package) -> Result<Vec<PathBuf>> {
        package
            .sources
            .iter()
            .map(|source| self.location(package, &source.location))
            .collect()
    }

    pub fn location(&self, package: &Package, location: &Location) -> Result<PathBuf> {
        let archive = match location {
            Location::Url { url, sha256 } => self.release(package, url, *sha256),
            Location::Debian {
                package,
                binary,
                suite,
                sha256,
            } => self.obtain(*sha256, package, true, |to| {
                self.apt.download(package, *binary, suite, *sha256, to)
            }),
            Location::Commit {
                url,
                commit,
                tree_sha256,
            } => git::archive(self, url, commit, *tree_sha256),
            Location::Branch { .. } => Err(anyhow!(
                "a branch moves, so the build could not be repeated\n\
                 hint: pass `--pin {}=COMMIT`; `git ls-remote` shows the branch's commit",
                package.name
            )),
        };
        archive.with_context(|| format!("cannot fetch {package} from {location}"))
    }

    /// Whatever is at `url`, and its digest, for a recipe that is being written.
    pub fn unverified(
        &self,
        name: &str,
        version: &Version,
        url: &str,
    ) -> Result<(PathBuf, Digest)> {
        let scratch = self.root.scratch()?;
        let file = scratch.path().join("download");
        self.download(url, &file)
            .with_context(|| format!("cannot fetch {url}"))?;
        // An error page has a digest too.
        archive::read(&file, &mut |_, _| Ok(())).with_context(|| format!("cannot read {url}"))?;
        let digest = Digest::of_file(&file)?;
        let path = self.adopt(&file, digest)?;
        self.note_use(digest, name, version, url)?;
        Ok((path, digest))
    }

    /// The file at `url`, which must have this digest.
    pub fn url(&self, url: &str, digest: Digest) -> Result<PathBuf> {
        let remote = !url.starts_with("file:");
        self.obtain(digest, http::file_name(url), remote, |to| {
            self.download(url, to)
        })
    }

    /// Copies `url` to `to`, whatever it holds.
    pub fn download(&self, url: &str, to: &Path) -> Result<()> {
        ensure!(
            !self.offline || url.starts_with("file:"),
            "--offline forbids downloads"
        );
        self.http.download(url, to)
    }

    /// Like `url`, but a digest that is known from another version must prove itself at this URL.
    fn release(&self, package: &Package, url: &str, digest: Digest) -> Result<PathBuf> {
        let (uses, name) = (self.uses(digest)?.uses, &package.name);
        let fetched = uses
            .iter()
            .filter(|(other, ..)| other == name)
            .map(|(_, at, _)| at.as_str());
        let versions = package.recipe.iter().flat_map(|recipe| &recipe.versions);
        let listed = versions.filter(|(at, release)| {
            let repeats =
                |other: &Source| other.sha256 == Some(digest) && other.url.as_deref() != Some(url);
            **at < package.version && release.sources.iter().any(repeats)
        });
        let mut earlier = fetched.chain(listed.map(|(at, _)| at.as_str()));
        let is_proven = uses
            .iter()
            .any(|(.., at)| *at == text::without_passwords(url));
        if let Some(old) = earlier
            .find(|at| *at != package.version.as_str())
            .filter(|_| !is_proven)
        {
            self.take(digest, |to| self.download(url, to)).with_context(|| {
                format!(
                    "its sha256 is that of {name} {old}\nhint: a new version needs its own digest; `rocbuild bump` computes it"
                )
            })?;
        }
        let path = self.url(url, digest)?;
        self.note_use(digest, name, &package.version, url)?;
        Ok(path)
    }

    fn uses(&self, digest: Digest) -> Result<Uses> {
        Ok(state::read(&self.cached(digest).with_extension("json"))?.unwrap_or_default())
    }

    fn note_use(&self, digest: Digest, name: &str, version: &Version, url: &str) -> Result<()> {
        let mut known = self.uses(digest)?;
        if known.uses.insert((
            name.into(),
            version.to_string(),
            text::without_passwords(url).into(),
        )) {
            state::write(&self.cached(digest).with_extension("json"), &known)?;
        }
        Ok(())
    }

    fn obtain(
        &self,
        digest: Digest,
        name: &str,
        remote: bool,
        origin: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        if let Some(path) = self.held(digest, name)? {
            return Ok(path);
        }
        ensure!(
            !(self.offline && remote),
            "--offline was given, and neither the download cache nor a mirror has sha256 {digest}\n\
             hint: run `rocbuild fetch` with a network first, or pass `--mirror DIR`"
        );
        self.take(digest, origin)
    }

    /// The file with this digest, if the download cache or a mirror has it. `name` is a guess.
    pub fn held(&self, digest: Digest, name: &str) -> Result<Option<PathBuf>> {
        let cached = self.cached(digest);
        if cached.exists() {
            if Digest::of_file(&cached)? == digest {
                return Ok(Some(cached));
            }
            event::warn(format!(
                "{} is damaged and will be fetched again",
                cached.display()
            ));
            files::remove(&cached)?;
        }
        for mirror in &self.mirrors {
            for url in mirror.candidates(digest, name, self) {
                match self.take(digest, |to| self.http.download(&url, to)) {
                    Ok(path) => return Ok(Some(path)),
                    Err(error) if error.is::<http::NotFound>() => {}
                    Err(error) => {
                        event::warn(format!("skipping {url}: {}", diagnostic::brief(&error)));
                        if error.is::<http::Unreachable>() {
                            mirror.give_up();
                            break;
                        }
                    }
                }
            }
        }
        Ok(None)
    }

    /// Where each mirror would have a file of this name.
    pub fn mirrored(&self, name: &str) -> Vec<String> {
        self.mirrors
            .iter()
            .map(|mirror| mirror.url_of(name))
            .collect()
    }

    fn take(&self, digest: Digest, write: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let scratch = self.root.scratch()?;
        let partial = scratch.path().join("download");
        write(&partial)?;
        self.adopt(&partial, digest)
    }

    /// Moves a file of the root into the download cache, if it has this digest.
    pub fn adopt(&self, file: &Path, expected: Digest) -> Result<PathBuf> {
        let actual = Digest::of_file(file)?;
        if actual != expected {
            return Err(anyhow!(
                "the sha256 is wrong\nexpected {expected}\n     got {actual}\n\
                 hint: if the recipe is right, the server sent an error page or another archive; try a `--mirror`"
            ));
        }
        let cached = self.cached(expected);
        files::create_parent(&cached)?;
        files::set_mode(file, 0o444)?;
        fs::rename(file, &cached)?;
        Ok(cached)
    }

    fn cached(&self, digest: Digest) -> PathBuf {
        self.root.area(Area::Downloads).join(digest.to_string())
    }

    /// Whether `error` means that Debian has dropped a file.
    pub fn is_withdrawn(error: &anyhow::Error) -> bool {
        error.is::<Withdrawn>()
    }
}
