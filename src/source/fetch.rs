//! Finds a source by its digest: in the download cache, then in mirrors, then at its origin.

use super::{
    archive,
    debian::{Debian, PackageFile, PackageKind},
    downloads::Downloads,
    folder, git, http,
};
use crate::{
    diagnostic::{Diagnose, Hint, Kind, event, rocbuild},
    digest::Digest,
    files,
    host::Machine,
    plan::{Package, package::Location},
    recipe::{Version, schema::Source},
    root::{Root, state},
    text,
};
use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeSet,
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};

pub struct Fetcher<'a> {
    pub root: &'a Root,
    pub offline: bool,
    pub downloads: Downloads<'a>,
    pub debian: Debian<'a>,
}

/// Each package, version and URL that a cached archive has been fetched for. Each package has a
/// file of its own, since many packages may share one archive.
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
        Ok(Self {
            root,
            offline,
            downloads: Downloads::new(root, machine, mirrors, offline)?,
            debian: Debian::new(root, machine)?,
        })
    }

    /// A verified archive for each of a package's sources.
    pub fn package(&self, package: &Package) -> Result<Vec<PathBuf>> {
        package
            .sources
            .iter()
            .map(|source| self.part(package, &source.location, source.from.as_deref()))
            .collect()
    }

    /// A verified archive of all that is at a location.
    pub fn location(&self, package: &Package, location: &Location) -> Result<PathBuf> {
        self.part(package, location, None)
    }

    /// The same, but a commit's archive may lack all but the folder `from`.
    pub fn part(
        &self,
        package: &Package,
        location: &Location,
        from: Option<&str>,
    ) -> Result<PathBuf> {
        self.fetch(package, location, from)
            .or_diagnose(|| diagnostic!("cannot fetch {package} from {location}").kind(Kind::Fetch))
    }

    fn fetch(&self, package: &Package, location: &Location, from: Option<&str>) -> Result<PathBuf> {
        match location {
            Location::Url { url, sha256 } => self.release(package, url, *sha256),
            Location::Debian {
                package: name,
                binary,
                suite,
                sha256,
            } => self.debian_file(&PackageFile {
                package: name,
                kind: if *binary {
                    PackageKind::Binary
                } else {
                    PackageKind::Source
                },
                suite,
                version: package.version.as_str(),
                sha256: *sha256,
            }),
            Location::Commit {
                url,
                commit,
                tree_sha256,
            } => git::archive(&self.downloads, url, commit, from, *tree_sha256),
            Location::Folder {
                path,
                excluded,
                sha256,
            } => {
                if let Some(held) = self.held(*sha256, &files::name_of(path))? {
                    return Ok(held);
                }
                let archive = |to: &Path| {
                    let mut file = BufWriter::new(fs_err::File::create(to)?);
                    let listing = folder::Listing::of(path, excluded)?;
                    folder::write_archive(&listing, package.steps.system, &mut file)?;
                    file.flush()?;
                    ensure!(
                        Digest::of_file(to)? == *sha256,
                        "it has changed since it was planned or locked"
                    );
                    Ok(())
                };
                self.downloads.add_with(*sha256, archive)
            }
            Location::Branch { .. } => {
                let name = &package.name;
                let hint = format!(
                    "pass `--pin {name}=COMMIT`; `git ls-remote` shows the branch's commit"
                );
                bail!(diagnostic!("a branch moves, so the build could not be repeated").hint(hint))
            }
        }
    }

    pub fn debian_file(&self, file: &PackageFile) -> Result<PathBuf> {
        if let Some(path) = self.held(file.sha256, file.package)? {
            return Ok(path);
        }
        self.require_online(file.sha256)?;
        self.debian.download(&self.downloads, file)
    }

    /// Whatever is at `url`, or a mirror's file of that name, and its digest, for a recipe that is
    /// being written.
    pub fn unverified(
        &self,
        name: &str,
        version: &Version,
        url: &str,
    ) -> Result<(PathBuf, Digest)> {
        let scratch = self.root.scratch()?;
        let file = scratch.path().join("download");
        // Read it through, so that an error page is not taken for the source.
        let check = || archive::read(&file, &mut |_, _| Ok(()));
        let mirrored = name_in_mirrors(url);
        if !url.starts_with("file:") && self.downloads.try_mirrors(&mirrored, &file, check) {
            event::note(format!(
                "the digest of {url} is that of {mirrored} in a mirror"
            ));
        } else {
            self.downloads.download(url, &file).or_diagnose(|| {
                diagnostic!("cannot fetch {url}")
                    .hint(format!("a `--mirror` may hold it as {mirrored}"))
                    .kind(Kind::Fetch)
            })?;
            check().or_diagnose(|| diagnostic!("cannot read {url}").kind(Kind::Fetch))?;
        }
        let digest = Digest::of_file(&file)?;
        let path = self.downloads.add(&file, digest)?;
        self.record_use(digest, name, version, url)?;
        Ok((path, digest))
    }

    /// The file at `url`, which must have this digest.
    pub fn url(&self, url: &str, digest: Digest) -> Result<PathBuf> {
        if let Some(path) = self.held(digest, http::file_name(url))? {
            return Ok(path);
        }
        if !url.starts_with("file:") {
            self.require_online(digest)?;
        }
        self.download(url, digest)
    }

    /// The file with this digest, if the download cache or a mirror has it. `name` is a guess.
    pub fn held(&self, digest: Digest, name: &str) -> Result<Option<PathBuf>> {
        self.downloads.find(digest, name)
    }

    fn require_online(&self, digest: Digest) -> Result<()> {
        ensure!(
            !self.offline,
            diagnostic!("--offline was given, and neither the download cache nor a mirror has sha256 {digest}")
                .hint(Hint::run("run {} with a network first, or pass `--mirror DIR`", rocbuild("fetch").same_packages()))
                .kind(Kind::Fetch)
        );
        Ok(())
    }

    fn download(&self, url: &str, digest: Digest) -> Result<PathBuf> {
        self.downloads
            .add_with(digest, |to| self.downloads.download(url, to))
    }

    /// Like `url`, but guards against a digest that was copied from another version. The cache
    /// would supply that version's archive, so such a digest is checked once against the URL itself.
    fn release(&self, package: &Package, url: &str, digest: Digest) -> Result<PathBuf> {
        let name = &package.name;
        if let Some(other) = self.other_version_with(digest, package, url)? {
            self.download(url, digest).or_diagnose(|| {
                diagnostic!("its sha256 is that of {name} {other}")
                    .hint(bump_hint(name, &package.version))
            })?;
        }
        let path = self.url(url, digest)?;
        self.record_use(digest, name, &package.version, url)?;
        Ok(path)
    }

    /// Another version of the package that has this digest, unless `url` is known to have it too.
    fn other_version_with(
        &self,
        digest: Digest,
        package: &Package,
        url: &str,
    ) -> Result<Option<String>> {
        let Uses { mut uses } = read_uses(&self.uses_path(digest, &package.name))?;
        // Earlier releases kept one file for all packages.
        uses.extend(read_uses(&self.downloads.path(digest).with_extension("json"))?.uses);
        let public_url = text::without_passwords(url);
        if uses.iter().any(|(_, _, used_url)| *used_url == public_url) {
            return Ok(None);
        }
        for (name, version, _) in uses {
            if name == package.name && version != package.version.as_str() {
                return Ok(Some(version));
            }
        }
        let Some(recipe) = &package.recipe else {
            return Ok(None);
        };
        let has_digest_elsewhere =
            |source: &Source| source.sha256 == Some(digest) && source.url.as_deref() != Some(url);
        for (version, release) in &recipe.versions {
            if *version < package.version && release.sources.iter().any(has_digest_elsewhere) {
                return Ok(Some(version.to_string()));
            }
        }
        Ok(None)
    }

    fn uses_path(&self, digest: Digest, name: &str) -> PathBuf {
        let archive = self.downloads.path(digest);
        archive.with_extension(format!("{name}.json"))
    }

    fn record_use(&self, digest: Digest, name: &str, version: &Version, url: &str) -> Result<()> {
        let path = self.uses_path(digest, name);
        let mut known = read_uses(&path)?;
        let public_url = text::without_passwords(url).into_owned();
        let is_new = known
            .uses
            .insert((name.to_owned(), version.to_string(), public_url));
        if is_new {
            state::write(&path, &known)?;
        }
        Ok(())
    }
}

fn read_uses(path: &Path) -> Result<Uses> {
    Ok(state::read_if_sound(path)?.unwrap_or_default())
}

/// For a version whose digest was copied from another.
pub fn bump_hint(name: &str, version: &Version) -> Hint {
    let bump = rocbuild("bump").argument(name).argument(version);
    Hint::run(
        "remove this version, and {} adds it with its own digest",
        bump,
    )
}

/// A forge names an archive after its tag alone, so the name could be any project's. This is the
/// name that a browser saves it under.
fn name_in_mirrors(url: &str) -> String {
    let file = http::file_name(url);
    match http::forge_repository(url) {
        Some(repository) if !file.starts_with(&format!("{repository}-")) => {
            let is_v_tag = |rest: &&str| rest.starts_with(|c: char| c.is_ascii_digit());
            format!(
                "{repository}-{}",
                file.strip_prefix('v').filter(is_v_tag).unwrap_or(file)
            )
        }
        _ => file.to_owned(),
    }
}
