//! Where a cache keeps its files: a folder, an HTTP server or an S3 bucket.

use super::s3;
use crate::{
    diagnostic::find_cause,
    files,
    host::Machine,
    source::{
        http::{self, Http, Transfer},
        refusal::Refusal,
    },
    text,
    text::address::Address,
};
use anyhow::{Context, Result, bail};
use fs_err as fs;
use reqwest::StatusCode;
use std::{
    cell::Cell,
    io::{ErrorKind, Read},
    path::{Path, PathBuf},
};
use url::Url;

pub struct Backend {
    /// How messages name the cache.
    pub label: String,
    storage: Storage,
    http: Http,
}

enum Storage {
    Folder(PathBuf),
    Server(Url),
    Bucket(Box<s3::Folder>),
}

impl Backend {
    pub fn new(location: &str, machine: &Machine) -> Result<Self> {
        let label = text::without_passwords(location).into_owned();
        let storage =
            Self::storage(location, machine).with_context(|| format!("bad cache {label}"))?;
        Ok(Self {
            label,
            storage,
            http: Http::default(),
        })
    }

    fn storage(location: &str, machine: &Machine) -> Result<Storage> {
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
            _ => bail!(
                diagnostic!("its kind is unknown")
                    .hint("give a folder, or an https://, http:// or s3:// URL")
            ),
        }
    }

    pub fn is_local(&self) -> bool {
        matches!(self.storage, Storage::Folder(_))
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
        let found = match self.url(name) {
            Some(url) => unless_absent(self.http.resume(&self.label, url.as_str(), transfer))?,
            None => self.open(name, |input, length| {
                transfer.save(input, 0, length, &Cell::new(0))
            })?,
        };
        Ok(found.is_some())
    }

    /// Absent for a folder.
    fn url(&self, name: &str) -> Option<Url> {
        match &self.storage {
            Storage::Folder(_) => None,
            Storage::Server(base) => Some(http::below(base, name)),
            Storage::Bucket(folder) => Some(folder.url(name)),
        }
    }

    fn open<T>(
        &self,
        name: &str,
        read: impl Fn(&mut dyn Read, Option<u64>) -> Result<T>,
    ) -> Result<Option<T>> {
        if let Storage::Folder(folder) = &self.storage {
            let mut file = match fs::File::open(folder.join(name)) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                file => file?,
            };
            let length = file.metadata()?.len();
            return read(&mut file, Some(length)).map(Some);
        }
        let url = self.url(name).expect("it is no folder");
        unless_absent(self.http.exchange(
            &self.label,
            |client| Ok(client.get(url.clone())),
            |response| {
                let mut response = http::require_success(response)?;
                let length = response.content_length();
                read(&mut response, length)
            },
        ))
    }

    /// Stores a file whole or not at all. Unless `replace`, it returns false if the name is taken.
    pub fn put(&self, name: &str, file: &Path, replace: bool) -> Result<bool> {
        match &self.storage {
            Storage::Folder(folder) => put_in_folder(&folder.join(name), file, replace),
            Storage::Server(_) => bail!(
                diagnostic!("a cache on plain HTTP is read-only")
                    .hint("push to the folder or bucket that it serves")
            ),
            Storage::Bucket(folder) => folder.put(&self.http, &self.label, name, file, replace),
        }
    }
}

/// `None` if the server lacks the file. S3 says AccessDenied for a missing file to a user who may not
/// list the bucket; for wrong credentials it has other codes.
fn unless_absent<T>(outcome: Result<T>) -> Result<Option<T>> {
    let is_absent = |refusal: &Refusal| match refusal.code.as_deref() {
        Some("NoSuchBucket") => false,
        Some("AccessDenied") => true,
        _ => refusal.status == StatusCode::NOT_FOUND,
    };
    match outcome {
        Err(error) if find_cause(&error).is_some_and(is_absent) => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn put_in_folder(path: &Path, file: &Path, replace: bool) -> Result<bool> {
    files::sweep_partials(path.parent().unwrap_or(path));
    let partial = files::Partial::new(path)?;
    std::io::copy(&mut fs::File::open(file)?, &mut partial.file())
        .with_context(|| format!("cannot write {}", path.display()))?;
    partial.finish(replace)
}
