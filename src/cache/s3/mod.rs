//! A folder in an S3 bucket.

mod aws_config;

use super::stored_file::StoredFile;
use crate::{
    diagnostic::find_cause,
    host::Machine,
    source::{
        http::{self, Http, Unreachable},
        refusal::{Refusal, S3Error},
    },
};
use anyhow::{Context, Result, anyhow, bail, ensure};
use aws_config::AwsConfig;
use fs_err as fs;
use reqwest::{
    StatusCode,
    blocking::{Body, Client, Response},
    header,
};
use rusty_s3::{
    Bucket, Credentials, S3Action, UrlStyle,
    actions::{CreateMultipartUpload, ListObjectsV2},
};
use std::{
    io::{Read, Seek, SeekFrom},
    path::Path,
    time::Duration,
};
use url::Url;

/// How long a signed URL lasts, and how long one request may take.
const HOUR: Duration = Duration::from_secs(3600);

/// One PUT takes at most 5 GB. Far smaller parts make a retry cheap.
const PART_BYTES: u64 = 64 << 20;

pub struct Folder {
    bucket: Bucket,
    /// Empty, or ending in a slash.
    path: String,
    credentials: Option<Credentials>,
}

impl Folder {
    /// `location` is `s3://BUCKET/FOLDER`.
    pub fn new(location: &str, machine: &Machine) -> Result<Self> {
        let whole = format!("{}/", location["s3://".len()..].trim_end_matches('/'));
        let (name, path) = whole.split_once('/').expect("it ends in a slash");
        ensure!(
            !name.contains([':', '@']) && !whole.contains('?'),
            diagnostic!("an s3:// URL takes no login, port or query").hint(
                "set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION or AWS_ENDPOINT_URL"
            )
        );
        let AwsConfig {
            region,
            endpoint,
            credentials,
        } = AwsConfig::read(machine)?;
        // Amazon's certificate does not cover a host name made of a bucket name with dots.
        let style = if endpoint.is_some() || name.contains('.') {
            UrlStyle::Path
        } else {
            UrlStyle::VirtualHost
        };
        let endpoint = endpoint.unwrap_or_else(|| format!("https://s3.{region}.amazonaws.com"));
        let endpoint = endpoint.parse().context("AWS_ENDPOINT_URL is not a URL")?;
        let bucket = Bucket::new(endpoint, style, name.to_owned(), region)?;
        Ok(Self {
            bucket,
            path: path.to_owned(),
            credentials,
        })
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.path)
    }

    pub fn url(&self, name: &str) -> Url {
        self.bucket
            .get_object(self.credentials.as_ref(), &self.key(name))
            .sign(HOUR)
    }

    /// What to try if the bucket denies access.
    pub fn login_advice(&self) -> &'static str {
        match self.credentials {
            Some(_) => "check the AWS keys, and their rights to this bucket",
            None => {
                "no AWS keys were found, so requests are not signed; for an instance's role, run \
                `eval \"$(aws configure export-credentials --format env)\"` first"
            }
        }
    }

    /// The files whose names begin with `start`.
    pub fn list(&self, http: &Http, label: &str, start: &str) -> Result<Vec<StoredFile>> {
        let mut listing = self.bucket.list_objects_v2(self.credentials.as_ref());
        listing.with_prefix(self.key(start));
        let mut files = Vec::new();
        loop {
            let url = listing.sign(HOUR);
            let page = http.exchange(label, |client| Ok(client.get(url.clone())), read_xml)?;
            let page =
                ListObjectsV2::parse_response(&page).context("the server sent no listing")?;
            for object in page.contents {
                let describe = || {
                    Some(StoredFile {
                        name: object.key.strip_prefix(&self.path)?.to_owned(),
                        size: object.size?,
                        modified: object.last_modified.as_ref()?.parse().ok()?,
                    })
                };
                files.push(
                    describe()
                        .with_context(|| format!("the listing of {} is incomplete", object.key))?,
                );
            }
            match page.next_continuation_token {
                Some(token) => listing.with_continuation_token(token),
                None => return Ok(files),
            }
        }
    }

    pub fn delete(&self, http: &Http, label: &str, name: &str) -> Result<()> {
        let key = self.key(name);
        let url = self
            .bucket
            .delete_object(self.credentials.as_ref(), &key)
            .sign(HOUR);
        http.exchange(
            label,
            |client| Ok(client.delete(url.clone())),
            http::require_success,
        )
        .map(drop)
    }

    /// Unless `replace`, it returns false if the name is taken.
    pub fn put(
        &self,
        http: &Http,
        label: &str,
        name: &str,
        file: &Path,
        replace: bool,
    ) -> Result<bool> {
        let key = self.key(name);
        let upload = Upload {
            bucket: &self.bucket,
            credentials: self.credentials.as_ref(),
            http,
            label,
            key: &key,
            file,
        };
        let size = fs::metadata(file)?.len();
        if size > PART_BYTES {
            upload.in_parts(size)?;
            return Ok(true);
        }
        match upload.whole(replace) {
            // Some stores have no conditional writes. The caller has looked first, and looks again.
            Err(error) if !replace && lacks_conditions(&error) => upload.whole(true),
            outcome => outcome,
        }
    }
}

fn lacks_conditions(error: &anyhow::Error) -> bool {
    find_cause::<Refusal>(error).is_some_and(|refusal| {
        refusal.status == StatusCode::NOT_IMPLEMENTED
            || refusal.code.as_deref() == Some("NotImplemented")
    })
}

struct Upload<'a> {
    bucket: &'a Bucket,
    credentials: Option<&'a Credentials>,
    http: &'a Http,
    label: &'a str,
    key: &'a str,
    file: &'a Path,
}

impl Upload<'_> {
    fn whole(&self, replace: bool) -> Result<bool> {
        let url = self
            .bucket
            .put_object(self.credentials, self.key)
            .sign(HOUR);
        let request = |client: &Client| {
            let body = fs::File::open(self.file)?.into_file();
            let mut request = client.put(url.clone()).timeout(HOUR).body(body);
            if !replace {
                request = request.header(header::IF_NONE_MATCH, "*");
            }
            Ok(request)
        };
        self.http
            .exchange(self.label, request, |response| match response.status() {
                StatusCode::PRECONDITION_FAILED if !replace => Ok(false),
                // Another write of the name was under way. It may have failed, so S3 says to try again.
                StatusCode::CONFLICT => bail!(Unreachable(Refusal::of(response).into())),
                _ => http::require_success(response).map(|_| true),
            })
    }

    fn in_parts(&self, size: u64) -> Result<()> {
        let url = self
            .bucket
            .create_multipart_upload(self.credentials, self.key)
            .sign(HOUR);
        let answer = self.http.exchange(
            self.label,
            |client| Ok(client.post(url.clone()).body("")),
            read_xml,
        )?;
        let answer = CreateMultipartUpload::parse_response(&answer);
        let answer = answer.context("the server named no upload")?;
        let id = answer.upload_id();
        let outcome = self.send_parts(id, size);
        if outcome.is_err() {
            // Parts that are left behind are charged for. The first error is the one to report.
            let url = self
                .bucket
                .abort_multipart_upload(self.credentials, self.key, id)
                .sign(HOUR);
            let _ = self.http.exchange(
                self.label,
                |client| Ok(client.delete(url.clone())),
                |_| Ok(()),
            );
        }
        outcome
    }

    fn send_parts(&self, id: &str, size: u64) -> Result<()> {
        let mut tags = Vec::new();
        for (number, start) in (1..).zip((0..size).step_by(PART_BYTES as usize)) {
            let url = self
                .bucket
                .upload_part(self.credentials, self.key, number, id)
                .sign(HOUR);
            let length = PART_BYTES.min(size - start);
            let request = |client: &Client| {
                let mut file = fs::File::open(self.file)?;
                file.seek(SeekFrom::Start(start))?;
                Ok(client
                    .put(url.clone())
                    .timeout(HOUR)
                    .body(Body::sized(file.take(length), length)))
            };
            tags.push(self.http.exchange(self.label, request, |response| {
                let response = http::require_success(response)?;
                let tag = response
                    .headers()
                    .get(header::ETAG)
                    .context("the server gave a part no ETag")?;
                Ok(tag.to_str()?.to_owned())
            })?);
        }
        let completion = self.bucket.complete_multipart_upload(
            self.credentials,
            self.key,
            id,
            tags.iter().map(String::as_str),
        );
        let (url, body) = (completion.sign(HOUR), completion.body());
        let request =
            |client: &Client| Ok(client.post(url.clone()).timeout(HOUR).body(body.clone()));
        self.http.exchange(self.label, request, read_xml).map(drop)
    }
}

/// S3 may answer 200 at once, and then put an error in the body.
fn read_xml(response: Response) -> Result<String> {
    let body = http::require_success(response)?
        .text()
        .map_err(|error| Unreachable(error.without_url().into()))?;
    if let Some(error) = S3Error::parse(&body) {
        bail!(Unreachable(anyhow!(
            "the server answered {}",
            error.code.unwrap_or_default()
        )));
    }
    Ok(body)
}
