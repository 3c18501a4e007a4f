//! The download cache, which holds files by their digest, and the mirrors that may fill it.

use super::{
    http::{Http, NotFound, Unreachable},
    mirror::Mirror,
    refusal,
};
use crate::{
    diagnostic::{self, Kind, event, find_cause},
    digest::Digest,
    files,
    host::Machine,
    root::{Area, Root},
};
use anyhow::{Error, Result, bail, ensure};
use fs_err as fs;
use std::{
    cell::RefCell,
    collections::HashSet,
    path::{Path, PathBuf},
};

pub struct Downloads<'a> {
    pub root: &'a Root,
    pub offline: bool,
    mirrors: Vec<Mirror>,
    http: Http,
    /// The cached files that this command has hashed. Many packages may share one large archive.
    verified: RefCell<HashSet<Digest>>,
}

impl<'a> Downloads<'a> {
    pub fn new(
        root: &'a Root,
        machine: &Machine,
        mirror_locations: &[String],
        offline: bool,
    ) -> Result<Self> {
        let mut mirrors = Vec::new();
        for location in mirror_locations {
            let mirror = Mirror::new(location)?;
            if !offline || mirror.is_local() {
                mirrors.push(mirror);
            }
        }
        Ok(Self {
            root,
            offline,
            mirrors,
            http: Http::with_logins(machine),
            verified: RefCell::default(),
        })
    }

    /// Where the cache keeps the file with this digest.
    pub fn path(&self, digest: Digest) -> PathBuf {
        self.root.area(Area::Downloads).join(digest.to_string())
    }

    /// Copies `url` to `to`, whatever it holds.
    pub fn download(&self, url: &str, to: &Path) -> Result<()> {
        ensure!(
            !self.offline || url.starts_with("file:"),
            diagnostic!("--offline forbids downloads").kind(Kind::Fetch)
        );
        self.http
            .download(url, to)
            .map_err(|error| match find_cause::<NotFound>(&error) {
                Some(not_found) => diagnostic!("{not_found}")
                    .hint("check the URL, or pass a `--mirror` that has the file")
                    .kind(Kind::Fetch)
                    .into(),
                None => error,
            })
    }

    /// The file with this digest, if the cache or a mirror has it. A mirror may call it `name`.
    pub fn find(&self, digest: Digest, name: &str) -> Result<Option<PathBuf>> {
        let cached = self.path(digest);
        if cached.exists() {
            if self.verified.borrow().contains(&digest) || Digest::of_file(&cached)? == digest {
                self.verified.borrow_mut().insert(digest);
                return Ok(Some(cached));
            }
            event::warn(format!(
                "{} is damaged and will be fetched again",
                cached.display()
            ));
            files::remove(&cached)?;
        }
        for mirror in &self.mirrors {
            if mirror.is_given_up() {
                continue;
            }
            for url in mirror.candidates(digest, name, self.root, &self.http) {
                let error = match self.add_with(digest, |to| self.http.download(&url, to)) {
                    Ok(path) => return Ok(Some(path)),
                    Err(error) => error,
                };
                warn_of_skipped(&url, &error);
                if find_cause::<Unreachable>(&error).is_some() {
                    mirror.give_up();
                    break;
                }
            }
        }
        Ok(None)
    }

    /// Downloads `name` from one mirror after another until `check` passes, and says whether it did.
    pub fn try_mirrors(&self, name: &str, to: &Path, check: impl Fn() -> Result<()>) -> bool {
        for mirror in &self.mirrors {
            let url = mirror.url_of(name);
            match self.http.download(&url, to).and_then(|()| check()) {
                Ok(()) => return true,
                Err(error) => warn_of_skipped(&url, &error),
            }
        }
        false
    }

    /// Has `write` make a file, and adds that to the cache.
    pub fn add_with(
        &self,
        digest: Digest,
        write: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let scratch = self.root.scratch()?;
        let partial = scratch.path().join("download");
        write(&partial)?;
        self.add(&partial, digest)
    }

    /// Moves a file from elsewhere in the root into the cache, if it has the expected digest.
    pub fn add(&self, file: &Path, expected: Digest) -> Result<PathBuf> {
        let actual = Digest::of_file(file)?;
        if actual != expected {
            let wrong = diagnostic!("the sha256 is wrong\nexpected {expected}\n     got {actual}");
            let wrong = match refusal::is_web_page(&files::map(file)?) {
                true => diagnostic!(
                    "the server sent a web page, such as a sign-in page, in place of the file"
                )
                .detail(wrong.message)
                .hint("put a login for the server in ~/.netrc, check the URL, or try a `--mirror`"),
                false => wrong.hint(
                    "if the recipe is right, the file was replaced or altered; try a `--mirror`",
                ),
            };
            bail!(wrong.kind(Kind::Fetch));
        }
        let cached = self.path(expected);
        files::create_durably(&self.root.area(Area::Downloads))?;
        files::set_mode(file, 0o444)?;
        // The copy must survive a power cut: once the origin has dropped the file, a locked build
        // can get it nowhere else.
        fs::File::open(file)?.sync_all()?;
        fs::rename(file, &cached)?;
        files::sync_folder(&self.root.area(Area::Downloads))?;
        self.verified.borrow_mut().insert(expected);
        Ok(cached)
    }
}

/// It is normal for a mirror to lack a file, so only other failures get a warning.
fn warn_of_skipped(url: &str, error: &Error) {
    if find_cause::<NotFound>(error).is_none() {
        event::warn(format!("skipping {url}: {}", diagnostic::brief(error)));
    }
}
