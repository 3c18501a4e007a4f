//! Where a cache keeps its files: a folder, an HTTP server or an S3 bucket.

use crate::{
    files,
    host::Machine,
    source::http::{self, Http},
    text,
};
use anyhow::{Context, Result, bail};
use fs_err as fs;
use reqwest::{StatusCode, header};
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use std::{
    io::{ErrorKind, Read},
    path::{Path, PathBuf},
    time::Duration,
};
use url::Url;

/// How long a signed URL lasts, and how long an upload may take.
const HOUR: Duration = Duration::from_secs(3600);

pub struct Backend {
    /// How messages name it.
    pub label: String,
    place: Place,
    http: Http,
}

enum Place {
    Folder(PathBuf),
    Server(Url),
    Bucket {
        bucket: Box<Bucket>,
        folder: String,
        credentials: Option<Credentials>,
    },
}

impl Backend {
    pub fn new(location: &str, machine: &Machine) -> Result<Self> {
        let label = text::without_passwords(location).into_owned();
        let place = Self::place(location, machine).with_context(|| format!("bad cache {label}"))?;
        Ok(Self {
            label,
            place,
            http: Http::default(),
        })
    }

    fn place(location: &str, machine: &Machine) -> Result<Place> {
        if !location.contains("://") {
            return Ok(Place::Folder(location.into()));
        }
        let url = Url::parse(location)?;
        match url.scheme() {
            "file" => Ok(Place::Folder(
                url.to_file_path().ok().context("it is no local path")?,
            )),
            "http" | "https" => Ok(Place::Server(url)),
            "s3" => bucket(location, machine),
            _ => bail!(
                "its kind is unknown\nhint: give a folder, or an https://, http:// or s3:// URL"
            ),
        }
    }

    pub fn is_local(&self) -> bool {
        matches!(self.place, Place::Folder(_))
    }

    pub fn is_missing(&self) -> bool {
        matches!(&self.place, Place::Folder(folder) if !folder.is_dir())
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

    fn open<T>(
        &self,
        name: &str,
        read: impl Fn(&mut dyn Read, Option<u64>) -> Result<T>,
    ) -> Result<Option<T>> {
        let url = match &self.place {
            Place::Folder(folder) => {
                let mut file = match fs::File::open(folder.join(name)) {
                    Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                    file => file?,
                };
                let length = file.metadata()?.len();
                return read(&mut file, Some(length)).map(Some);
            }
            Place::Server(base) => http::below(base, name),
            Place::Bucket {
                bucket,
                folder,
                credentials,
            } => bucket
                .get_object(credentials.as_ref(), &format!("{folder}{name}"))
                .sign(HOUR),
        };
        self.http.exchange(
            &self.label,
            |client| Ok(client.get(url.clone())),
            |mut response| {
                if response.status() == StatusCode::NOT_FOUND {
                    return Ok(None);
                }
                http::require_success(&response)?;
                let length = response.content_length();
                read(&mut response, length).map(Some)
            },
        )
    }

    /// Stores a file whole or not at all. Unless `replace`, it returns false if the name is taken.
    pub fn put(&self, name: &str, file: &Path, replace: bool) -> Result<bool> {
        match &self.place {
            Place::Folder(folder) => put_in_folder(&folder.join(name), file, replace),
            Place::Server(_) => bail!(
                "a cache on plain HTTP is read-only\nhint: push to the folder or bucket that it serves"
            ),
            Place::Bucket {
                bucket,
                folder,
                credentials,
            } => {
                let url = bucket
                    .put_object(credentials.as_ref(), &format!("{folder}{name}"))
                    .sign(HOUR);
                let request = |client: &reqwest::blocking::Client| {
                    let request = client
                        .put(url.clone())
                        .timeout(HOUR)
                        .body(fs::File::open(file)?.into_file());
                    Ok(if replace {
                        request
                    } else {
                        request.header(header::IF_NONE_MATCH, "*")
                    })
                };
                self.http
                    .exchange(&self.label, request, |response| match response.status() {
                        // S3 answers 409 when another conditional write of the name is under way.
                        StatusCode::PRECONDITION_FAILED | StatusCode::CONFLICT if !replace => {
                            Ok(false)
                        }
                        _ => http::require_success(&response).map(|()| true),
                    })
            }
        }
    }
}

/// `s3://BUCKET/FOLDER`, with the variables that AWS's own tools read.
fn bucket(location: &str, machine: &Machine) -> Result<Place> {
    let variable = |name| {
        machine
            .variable(name)
            .map(|value| value.to_string_lossy().into_owned())
    };
    let path = format!("{}/", location["s3://".len()..].trim_end_matches('/'));
    let (name, folder) = path.split_once('/').expect("it ends in a slash");
    let region = variable("AWS_REGION")
        .or(variable("AWS_DEFAULT_REGION"))
        .unwrap_or("us-east-1".into());
    let endpoint = variable("AWS_ENDPOINT_URL_S3").or(variable("AWS_ENDPOINT_URL"));
    // Amazon's certificate does not cover a host name made of a bucket name with dots.
    let style = if endpoint.is_some() || name.contains('.') {
        UrlStyle::Path
    } else {
        UrlStyle::VirtualHost
    };
    let endpoint = endpoint.unwrap_or_else(|| format!("https://s3.{region}.amazonaws.com"));
    let endpoint = endpoint.parse().context("AWS_ENDPOINT_URL is not a URL")?;
    let keys = variable("AWS_ACCESS_KEY_ID").zip(variable("AWS_SECRET_ACCESS_KEY"));
    let credentials = keys.map(|(key, secret)| match variable("AWS_SESSION_TOKEN") {
        Some(token) => Credentials::new_with_token(key, secret, token),
        None => Credentials::new(key, secret),
    });
    let bucket = Box::new(Bucket::new(endpoint, style, name.to_owned(), region)?);
    Ok(Place::Bucket {
        bucket,
        folder: folder.to_owned(),
        credentials,
    })
}

fn put_in_folder(path: &Path, file: &Path, replace: bool) -> Result<bool> {
    files::create_parent(path)?;
    let partial = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    fs::copy(file, partial.path())?;
    files::set_mode(partial.path(), 0o644)?;
    match if replace {
        partial.persist(path)
    } else {
        partial.persist_noclobber(path)
    } {
        Err(error) if error.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        outcome => outcome
            .map(|_| true)
            .with_context(|| format!("cannot write {}", path.display())),
    }
}
