//! A repository in a container registry, spoken to by the OCI distribution protocol.
//!
//! Each file of the cache is an artifact of its own, whose tag is the file's name with `-` for `/`.
//! No index is shared, so pushes of different packages cannot undo each other.

mod answer;
mod docker_config;
mod manifest;
mod session;

use super::stored_file::StoredFile;
use crate::{
    digest::Digest,
    host::Machine,
    source::{
        http::{self, Transfer},
        refusal::Refusal,
    },
};
use answer::{read_body, read_json};
use anyhow::{Context, Result};
use docker_config::LoginFiles;
use fs_err as fs;
use jiff::Timestamp;
use manifest::Manifest;
use regex::Regex;
use reqwest::{
    Method, StatusCode,
    blocking::{Body, Client, RequestBuilder, Response},
    header,
};
use serde::Deserialize;
use session::{Access, Session};
use std::{path::Path, time::Duration};
use url::Url;

const LONGEST_UPLOAD: Duration = Duration::from_secs(3600);

pub struct Repository {
    /// `https://HOST/v2/NAME`
    base: Url,
    session: Session,
}

#[derive(Deserialize)]
struct Tags {
    tags: Option<Vec<String>>,
}

impl Repository {
    /// `location` is `oci://HOST/NAME`.
    pub fn new(location: &str, label: &str, machine: &Machine) -> Result<Self> {
        let word = "[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*";
        let form =
            Regex::new(&format!(r"^(?i:oci)://([^/@?#]+)/({word}(?:/{word})*)/?$")).expect("valid");
        let parts =
            form.captures(location)
                .ok_or(diagnostic!("it is not oci://HOST/NAME").hint(
                    "give the name in lower case, with no tag; a login comes from `docker login`",
                ))?;
        let (registry, name) = (&parts[1], &parts[2]);
        let host = match registry {
            "docker.io" => "registry-1.docker.io",
            host => host,
        };
        let mut base = Url::parse(&format!("https://{host}/v2/{name}"))?;
        let is_local = session::is_loopback(&base);
        if is_local {
            base.set_scheme("http").expect("both schemes have a host");
        }
        let session = Session::new(label, registry, name, is_local, LoginFiles::of(machine));
        Ok(Self { base, session })
    }

    pub fn login_advice(&self) -> String {
        self.session.login_advice()
    }

    /// Hands the answer with the file's content to `read`.
    pub fn open<T>(&self, name: &str, read: impl Fn(Response) -> Result<T>) -> Result<T> {
        let url = self.blob_url(self.manifest(name)?.0.file().sha256()?);
        self.send(Access::Read, Method::GET, &url, Ok, read)
    }

    pub fn download(&self, name: &str, transfer: &Transfer) -> Result<()> {
        let url = self.blob_url(self.manifest(name)?.0.file().sha256()?);
        let Session { http, label, .. } = &self.session;
        self.session.authorized(Access::Read, |authorization| {
            let get = |client: &Client| Ok(http::authorize(client.get(url.clone()), authorization));
            http.resume(label, get, transfer)
        })
    }

    /// A registry has no conditional writes, so this replaces what has the name.
    pub fn put(&self, name: &str, file: &Path) -> Result<()> {
        let (sha256, size) = (Digest::of_file(file)?, fs::metadata(file)?.len());
        self.put_blob(Digest::of(manifest::CONFIG), || Ok(manifest::CONFIG.into()))?;
        self.put_blob(sha256, || Ok(fs::File::open(file)?.into_file().into()))?;
        let manifest = serde_json::to_vec(&Manifest::new(name, sha256, size, Timestamp::now()))?;
        let with_body = |request: RequestBuilder| {
            Ok(request
                .header(header::CONTENT_TYPE, manifest::MEDIA_TYPE)
                .body(manifest.clone()))
        };
        self.send(
            Access::Write,
            Method::PUT,
            &self.manifest_url(name),
            with_body,
            |_| Ok(()),
        )
    }

    pub fn list(&self, folder: &str) -> Result<Vec<StoredFile>> {
        let (mut files, start) = (Vec::new(), format!("{folder}-"));
        let mut next = Some(http::below(&self.base, "tags/list"));
        while let Some(url) = next {
            let read =
                |response: Response| Ok((next_page(&response), read_json::<Tags>(response)?));
            let page;
            (next, page) = self.send(Access::Read, Method::GET, &url, Ok, read)?;
            for name in page
                .tags
                .iter()
                .flatten()
                .filter_map(|tag| tag.strip_prefix(&start))
            {
                files.extend(
                    self.describe(&format!("{folder}/{name}"))?
                        .map(|(file, _)| file),
                );
            }
        }
        Ok(files)
    }

    /// Deletes the file's manifest, unless the file has been written again. The registry frees the
    /// space when it collects its garbage.
    pub fn delete(&self, file: &StoredFile) -> Result<bool> {
        let Some((_, digest)) = self.describe(&file.name)?.filter(|(now, _)| now == file) else {
            return Ok(false);
        };
        let url = http::below(&self.base, &format!("manifests/sha256:{digest}"));
        let deleted = self.send(Access::Delete, Method::DELETE, &url, Ok, |_| Ok(()));
        match deleted {
            Err(error) if Refusal::status_of(&error) == Some(StatusCode::METHOD_NOT_ALLOWED) => {
                Err(diagnostic!("the registry lets no client delete")
                    .hint("allow that in its settings, or use its own rules for cleaning up")
                    .caused_by(error))
            }
            deleted => Ok(unless_missing(deleted)?.is_some()),
        }
    }

    /// The file, and the digest of its manifest.
    fn describe(&self, name: &str) -> Result<Option<(StoredFile, Digest)>> {
        let Some((manifest, digest)) = unless_missing(self.manifest(name))? else {
            return Ok(None);
        };
        let file = StoredFile {
            name: name.into(),
            size: manifest.file().size,
            modified: manifest.created()?,
        };
        Ok(Some((file, digest)))
    }

    fn manifest(&self, name: &str) -> Result<(Manifest, Digest)> {
        let accepting =
            |request: RequestBuilder| Ok(request.header(header::ACCEPT, manifest::MEDIA_TYPE));
        let text = self.send(
            Access::Read,
            Method::GET,
            &self.manifest_url(name),
            accepting,
            read_body,
        )?;
        let manifest = serde_json::from_slice(&text)
            .with_context(|| format!("the tag for {name} is not that of one file"))?;
        Ok((manifest, Digest::of(text)))
    }

    fn put_blob(&self, sha256: Digest, body: impl Fn() -> Result<Body>) -> Result<()> {
        let is_there = self.send(
            Access::Write,
            Method::HEAD,
            &self.blob_url(sha256),
            Ok,
            |_| Ok(()),
        );
        if unless_missing(is_there)?.is_some() {
            return Ok(());
        }
        let start = http::below(&self.base, "blobs/uploads/");
        let place = |response: Response| {
            let location = response.headers().get(header::LOCATION);
            Ok(start.join(
                location
                    .context("the registry named no place for the upload")?
                    .to_str()?,
            )?)
        };
        let mut url = self.send(
            Access::Write,
            Method::POST,
            &start,
            |it| Ok(it.body("")),
            place,
        )?;
        url.query_pairs_mut()
            .append_pair("digest", &format!("sha256:{sha256}"));
        let with_body = |request: RequestBuilder| {
            let request = request.header(header::CONTENT_TYPE, "application/octet-stream");
            Ok(request.timeout(LONGEST_UPLOAD).body(body()?))
        };
        self.send(Access::Write, Method::PUT, &url, with_body, |_| Ok(()))
    }

    /// `complete` adds to the request, and `read` gets only an answer of success.
    fn send<T>(
        &self,
        access: Access,
        method: Method,
        url: &Url,
        complete: impl Fn(RequestBuilder) -> Result<RequestBuilder>,
        read: impl Fn(Response) -> Result<T>,
    ) -> Result<T> {
        let Session { http, label, .. } = &self.session;
        let send = |authorization: Option<&str>| {
            let request = |client: &Client| {
                complete(http::authorize(
                    client.request(method.clone(), url.clone()),
                    authorization,
                ))
            };
            http.exchange(label, request, |response| {
                read(http::require_success(response)?)
            })
        };
        // A registry may send an upload to a store of files, which must not see the login.
        match url.origin() == self.base.origin() {
            true => self.session.authorized(access, send),
            false => send(None),
        }
    }

    fn manifest_url(&self, name: &str) -> Url {
        http::below(&self.base, &format!("manifests/{}", name.replace('/', "-")))
    }

    fn blob_url(&self, sha256: Digest) -> Url {
        http::below(&self.base, &format!("blobs/sha256:{sha256}"))
    }
}

fn unless_missing<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if Refusal::status_of(&error) == Some(StatusCode::NOT_FOUND) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// The header is `Link: <URL>; rel="next"`.
fn next_page(response: &Response) -> Option<Url> {
    let links = response.headers().get(header::LINK)?.to_str().ok()?;
    let next = links
        .split(',')
        .find(|link| link.contains("rel=\"next\""))?;
    response.url().join(next.split(['<', '>']).nth(1)?).ok()
}
