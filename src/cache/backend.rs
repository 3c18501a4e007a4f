//! Where a cache keeps its files: a folder, an HTTP server, an S3 bucket or a container registry.

use super::{oci, s3, stored_file::StoredFile};
use crate::{
    diagnostic::{Diagnostic, find_cause},
    files,
    host::Machine,
    source::{
        http::{self, Http, Transfer},
        refusal::Refusal,
    },
    text,
    text::address::Address,
};
use anyhow::{Context, Error, Result, bail};
use fs_err as fs;
use reqwest::{
    StatusCode,
    blocking::{Client, Response},
};
use std::{
    cell::Cell,
    collections::HashSet,
    io::{ErrorKind, Read},
    path::{Path, PathBuf},
    sync::{Mutex, OnceLock, PoisonError},
};
use url::Url;

pub struct Backend {
    /// How messages name the cache.
    pub label: String,
    storage: Storage,
    http: Http,
    /// The first refusal that was taken for a missing file.
    denial: OnceLock<String>,
    /// The folders that have been cleared of what killed pushes left. That reads a whole folder, so it
    /// is done once.
    swept: Mutex<HashSet<PathBuf>>,
}

enum Storage {
    Folder(PathBuf),
    Server(Url),
    Bucket(Box<s3::Folder>),
    Registry(Box<oci::Repository>),
}

impl Backend {
    pub fn new(location: &str, machine: &Machine) -> Result<Self> {
        let label = text::without_passwords(location).into_owned();
        let storage = Self::storage(location, &label, machine)
            .with_context(|| format!("bad cache {label}"))?;
        let http = match storage {
            Storage::Server(_) => Http::with_logins(machine),
            // S3 refuses a request that has both a signature and a login.
            _ => Http::default(),
        };
        Ok(Self {
            label,
            storage,
            http,
            denial: OnceLock::new(),
            swept: Mutex::default(),
        })
    }

    fn storage(location: &str, label: &str, machine: &Machine) -> Result<Storage> {
        let url = match Address::of(location) {
            Address::Folder(folder) => return Ok(Storage::Folder(folder.into())),
            Address::Url(url) => Url::parse(url)?,
        };
        match url.scheme() {
            "file" => Ok(Storage::Folder(
                url.to_file_path().ok().context("it is no local path")?,
            )),
            "http" | "https" => Ok(Storage::Server(url)),
            "s3" => Ok(Storage::Bucket(Box::new(s3::Folder::new(
                location, machine,
            )?))),
            "oci" => Ok(Storage::Registry(Box::new(oci::Repository::new(
                location, label, machine,
            )?))),
            _ => bail!(
                diagnostic!("its kind is unknown")
                    .hint("give a folder, or an https://, http://, s3:// or oci:// URL")
            ),
        }
    }

    pub fn is_remote(location: &str) -> bool {
        matches!(Address::of(location), Address::Url(url) if !url.starts_with("file:"))
    }

    /// The server's words, if it has denied access to a file, which may or may not be there.
    pub fn denial(&self) -> Option<&str> {
        self.denial.get().map(String::as_str)
    }

    /// Adds what to try if the cache denies access.
    pub fn advise_on_login(&self, problem: Diagnostic) -> Diagnostic {
        match &self.storage {
            Storage::Folder(_) => problem,
            Storage::Server(url) => problem.hint(self.http.login_advice(url)),
            Storage::Bucket(folder) => problem.hint(folder.login_advice()),
            Storage::Registry(repository) => problem.hint(repository.login_advice()),
        }
    }

    /// If a change to the cache failed because the server denied access, says so and what to try.
    pub fn explain_denial(&self, error: Error) -> Error {
        let refusal = find_cause::<Refusal>(&error);
        match refusal.is_some_and(|it| it.is_of_login() || it.may_hide_a_miss()) {
            true => self
                .advise_on_login(diagnostic!("the cache denies access"))
                .caused_by(error),
            false => error,
        }
    }

    pub fn is_missing(&self) -> bool {
        matches!(&self.storage, Storage::Folder(folder) if !folder.is_dir())
    }

    /// Hands the named file to `read`; `None` if the cache has no such file.
    pub fn get<T>(
        &self,
        name: &str,
        read: impl Fn(&mut dyn Read) -> Result<T>,
    ) -> Result<Option<T>> {
        self.open(name, |input, _| read(input))
    }

    /// The length of the named file, if the cache has it.
    pub fn size(&self, name: &str) -> Result<Option<u64>> {
        Ok(self.open(name, |_, length| Ok(length))?.flatten())
    }

    /// Copies the named file, and returns whether the cache has it.
    pub fn download(&self, name: &str, transfer: &Transfer) -> Result<bool> {
        let resume = |url: Url| {
            let get = |client: &Client| self.http.get(client, url.as_str());
            self.http.resume(&self.label, get, transfer)
        };
        let found = match &self.storage {
            Storage::Folder(_) => self.open(name, |input, length| {
                transfer.save(input, 0, length, &Cell::new(0))
            }),
            Storage::Server(base) => self.unless_absent(resume(http::below(base, name))),
            Storage::Bucket(folder) => self.unless_absent(resume(folder.url(name))),
            Storage::Registry(repository) => {
                self.unless_absent(repository.download(name, transfer))
            }
        };
        Ok(found?.is_some())
    }

    fn open<T>(
        &self,
        name: &str,
        read: impl Fn(&mut dyn Read, Option<u64>) -> Result<T>,
    ) -> Result<Option<T>> {
        let read_answer = |response: Response| {
            let mut response = http::require_success(response)?;
            let length = response.content_length();
            read(&mut response, length)
        };
        let get = |url: Url| {
            let get = |client: &Client| self.http.get(client, url.as_str());
            self.http.exchange(&self.label, get, read_answer)
        };
        match &self.storage {
            Storage::Folder(folder) => {
                let mut file = match fs::File::open(folder.join(name)) {
                    Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                    file => file?,
                };
                let length = file.metadata()?.len();
                read(&mut file, Some(length)).map(Some)
            }
            Storage::Server(base) => self.unless_absent(get(http::below(base, name))),
            Storage::Bucket(folder) => self.unless_absent(get(folder.url(name))),
            Storage::Registry(repository) => self.unless_absent(repository.open(name, read_answer)),
        }
    }

    /// Stores a file whole or not at all. Unless `replace`, it returns false if the name is taken.
    pub fn put(&self, name: &str, file: &Path, replace: bool) -> Result<bool> {
        match &self.storage {
            Storage::Folder(folder) => self.put_in_folder(&folder.join(name), file, replace),
            Storage::Server(_) => bail!(read_only()),
            Storage::Bucket(folder) => folder.put(&self.http, &self.label, name, file, replace),
            // The caller has looked first, and looks again.
            Storage::Registry(repository) => repository.put(name, file).map(|()| true),
        }
    }

    fn put_in_folder(&self, path: &Path, file: &Path, replace: bool) -> Result<bool> {
        let folder = path.parent().unwrap_or(path);
        let mut swept = self.swept.lock().unwrap_or_else(PoisonError::into_inner);
        if swept.insert(folder.to_owned()) {
            files::sweep_partials(folder);
        }
        drop(swept);
        let partial = files::Partial::new(path)?;
        // Between two plain files, the kernel does the copying.
        std::io::copy(&mut fs::File::open(file)?.file(), &mut partial.file())
            .with_context(|| format!("cannot write {}", path.display()))?;
        partial.finish(replace)
    }

    /// The files in one of the cache's folders.
    pub fn list(&self, folder: &str) -> Result<Vec<StoredFile>> {
        match &self.storage {
            Storage::Folder(top) => {
                let paths = files::children(&top.join(folder))?;
                let names = paths
                    .iter()
                    .map(|path| format!("{folder}/{}", files::name_of(path)));
                names
                    .filter_map(|name| describe(top, name).transpose())
                    .collect()
            }
            Storage::Server(_) => bail!(read_only()),
            Storage::Bucket(bucket) => bucket.list(&self.http, &self.label, &format!("{folder}/")),
            Storage::Registry(repository) => repository.list(folder),
        }
    }

    /// Deletes a file, unless it has been written again since it was listed. Returns whether it did.
    pub fn delete(&self, file: &StoredFile) -> Result<bool> {
        match &self.storage {
            Storage::Folder(top) => {
                if describe(top, file.name.clone())?.as_ref() != Some(file) {
                    return Ok(false);
                }
                files::remove(&top.join(&file.name))?;
            }
            Storage::Server(_) => bail!(read_only()),
            Storage::Bucket(bucket) => {
                if !bucket
                    .list(&self.http, &self.label, &file.name)?
                    .contains(file)
                {
                    return Ok(false);
                }
                bucket.delete(&self.http, &self.label, &file.name)?;
            }
            Storage::Registry(repository) => return repository.delete(file),
        }
        Ok(true)
    }

    /// `None` if the server lacks the file, or may lack it.
    fn unless_absent<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        let Some(refusal) = outcome.as_ref().err().and_then(find_cause::<Refusal>) else {
            return outcome.map(Some);
        };
        if refusal.may_hide_a_miss() {
            self.denial.get_or_init(|| refusal.to_string());
            return Ok(None);
        }
        let is_missing = matches!(refusal.status, StatusCode::NOT_FOUND | StatusCode::GONE);
        if is_missing && refusal.code.as_deref() != Some("NoSuchBucket") {
            return Ok(None);
        }
        outcome.map(Some)
    }
}

fn read_only() -> Diagnostic {
    diagnostic!("a cache on a web server is read-only")
        .hint("name the folder or bucket that it serves")
}

/// `None` if there is no such file.
fn describe(top: &Path, name: String) -> Result<Option<StoredFile>> {
    let file = match fs::metadata(top.join(&name)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    let (size, modified) = (file.len(), file.modified()?.try_into()?);
    Ok(file.is_file().then_some(StoredFile {
        name,
        size,
        modified,
    }))
}
