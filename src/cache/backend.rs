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
    storage: Storage,
    http: Http,
}

enum Storage {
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
        let storage =
            Self::storage(location, machine).with_context(|| format!("bad cache {label}"))?;
        Ok(Self {
            label,
            storage,
            http: Http::default(),
        })
    }

    fn storage(location: &str, machine: &Machine) -> Result<Storage> {
        if !location.contains("://") {
            return Ok(Storage::Folder(location.into()));
        }
        let url = Url::parse(location)?;
        match url.scheme() {
            "file" => Ok(Storage::Folder(
                url.to_file_path().ok().context("it is no local path")?,
            )),
            "http" | "https" => Ok(Storage::Server(url)),
            "s3" => bucket(location, machine),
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

    fn open<T>(
        &self,
        name: &str,
        read: impl Fn(&mut dyn Read, Option<u64>) -> Result<T>,
    ) -> Result<Option<T>> {
        let url = match &self.storage {
            Storage::Folder(folder) => {
                let mut file = match fs::File::open(folder.join(name)) {
                    Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                    file => file?,
                };
                let length = file.metadata()?.len();
                return read(&mut file, Some(length)).map(Some);
            }
            Storage::Server(base) => http::below(base, name),
            Storage::Bucket {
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
        match &self.storage {
            Storage::Folder(folder) => put_in_folder(&folder.join(name), file, replace),
            Storage::Server(_) => bail!(
                diagnostic!("a cache on plain HTTP is read-only")
                    .hint("push to the folder or bucket that it serves")
            ),
            Storage::Bucket {
                bucket,
                folder,
                credentials,
            } => {
                let url = bucket
                    .put_object(credentials.as_ref(), &format!("{folder}{name}"))
                    .sign(HOUR);
                self.upload(&url, file, replace)
            }
        }
    }

    fn upload(&self, url: &Url, file: &Path, replace: bool) -> Result<bool> {
        let request = |client: &reqwest::blocking::Client| {
            let body = fs::File::open(file)?.into_file();
            let mut request = client.put(url.clone()).timeout(HOUR).body(body);
            if !replace {
                request = request.header(header::IF_NONE_MATCH, "*");
            }
            Ok(request)
        };
        self.http.exchange(&self.label, request, |response| {
            // S3 answers 409 when another conditional write of the name is under way.
            let is_taken = matches!(
                response.status(),
                StatusCode::PRECONDITION_FAILED | StatusCode::CONFLICT
            );
            if is_taken && !replace {
                return Ok(false);
            }
            http::require_success(&response)?;
            Ok(true)
        })
    }
}

/// `s3://BUCKET/FOLDER`, with the variables that AWS's own tools read.
fn bucket(location: &str, machine: &Machine) -> Result<Storage> {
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
    Ok(Storage::Bucket {
        bucket,
        folder: folder.to_owned(),
        credentials,
    })
}

fn put_in_folder(path: &Path, file: &Path, replace: bool) -> Result<bool> {
    files::sweep_partials(path.parent().unwrap_or(path));
    let partial = files::Partial::new(path)?;
    std::io::copy(&mut fs::File::open(file)?, &mut partial.file())
        .with_context(|| format!("cannot write {}", path.display()))?;
    partial.finish(replace)
}
