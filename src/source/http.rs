//! Downloads by `https://`, `http://` and `file://`, and HTTP requests that are tried again.

use super::{limits, netrc, refusal::Refusal};
use crate::{
    diagnostic::{
        event::{self, Task},
        find_cause,
    },
    host::Machine,
    text::{self, address::ForgeArchive, secrets},
};
use anyhow::{Error, Result, anyhow, bail, ensure};
use fs_err as fs;
use reqwest::{
    StatusCode,
    blocking::{Client, RequestBuilder, Response},
    header,
};
use std::{
    cell::{Cell, LazyCell, RefCell},
    fmt,
    io::{Read, Write},
    path::{Path, PathBuf},
    sync::OnceLock,
    time::Duration,
};

const ATTEMPTS: u32 = 4;
/// For a server that says that it is busy. The pauses then add up to about a minute.
const PATIENT_ATTEMPTS: u32 = 9;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// The longest Retry-After that is waited out.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// For connecting, and for each read: a slow download may take any time, but a stalled one fails.
const TIMEOUT: Duration = Duration::from_secs(30);

/// There is no such file.
#[derive(Debug)]
pub struct NotFound(&'static str);

impl fmt::Display for NotFound {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for NotFound {}

/// A failure of the network or the server that may be temporary, with its cause.
#[derive(Debug)]
pub struct Unreachable(pub Error);

impl fmt::Display for Unreachable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the transfer failed")
    }
}

impl std::error::Error for Unreachable {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.as_ref())
    }
}

pub fn file_name(url: &str) -> &str {
    url.split(['?', '#'])
        .next()
        .and_then(|path| path.rsplit('/').next())
        .unwrap_or(url)
}

/// The repository's name, in the URL of an archive that GitHub or GitLab makes of a tag.
pub fn forge_repository(url: &str) -> Option<&str> {
    let archive = ForgeArchive::of(url).filter(|archive| archive.is_generated)?;
    archive.repository.rsplit('/').next()
}

/// A file in the folder at `base`. The query is kept, since it may hold an access token.
pub fn below(base: &url::Url, relative: &str) -> url::Url {
    let mut url = base.clone();
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(relative.split('/'));
    }
    url
}

pub fn authorize(request: RequestBuilder, authorization: Option<&str>) -> RequestBuilder {
    match authorization {
        Some(value) => request.header(header::AUTHORIZATION, value),
        None => request,
    }
}

pub fn require_success(response: Response) -> Result<Response> {
    if !response.status().is_success() {
        bail!(Refusal::of(response));
    }
    Ok(response)
}

/// A file that is being downloaded.
pub struct Transfer<'a> {
    pub to: &'a Path,
    /// Nothing past this many bytes is read.
    pub most: u64,
    /// Is told the bytes so far, and the total if that is known.
    pub progress: &'a dyn Fn(u64, Option<u64>),
}

impl Transfer<'_> {
    /// Writes `input` from byte `start` on. `done` counts the bytes in the file, even if this fails.
    pub fn save(
        &self,
        input: impl Read,
        start: u64,
        length: Option<u64>,
        done: &Cell<u64>,
    ) -> Result<()> {
        let total = length.map(|length| length.saturating_add(start));
        limits::admit_download(total.unwrap_or(0))?;
        let mut file = fs::OpenOptions::new()
            .create(true)
            .append(true)
            .open(self.to)?;
        file.set_len(start)?;
        done.set(start);
        let mut input = input.take(self.most.saturating_sub(start));
        let mut buffer = vec![0; 1 << 16];
        loop {
            let count = input
                .read(&mut buffer)
                .map_err(|error| Unreachable(error.into()))?;
            if count == 0 {
                return Ok(());
            }
            file.write_all(&buffer[..count])?;
            done.set(done.get() + count as u64);
            limits::admit_download(done.get())?;
            (self.progress)(done.get(), total);
        }
    }
}

#[derive(Default)]
pub struct Http {
    client: OnceLock<Client>,
    netrc: Option<PathBuf>,
}

impl Http {
    /// Takes logins from the user's `.netrc`.
    pub fn with_logins(machine: &Machine) -> Self {
        Self {
            netrc: netrc::path(machine),
            ..Self::default()
        }
    }

    /// A login in the URL wins over that of `.netrc`. Neither follows a redirect to another server.
    pub fn get(&self, client: &Client, url: &str) -> Result<RequestBuilder> {
        let url = url::Url::parse(url)?;
        let request = client.get(url.clone());
        Ok(match self.stored_login(&url)? {
            Some(login) => request.basic_auth(login.user, login.password),
            None => request,
        })
    }

    fn stored_login(&self, url: &url::Url) -> Result<Option<netrc::Login>> {
        match (&self.netrc, url.host_str()) {
            (Some(path), Some(host)) if !has_login(url) => netrc::find(path, host),
            _ => Ok(None),
        }
    }

    /// What to try if the server at `url` denies access.
    pub fn login_advice(&self, url: &url::Url) -> String {
        let host = url.host_str().unwrap_or_default();
        let netrc = self
            .netrc
            .as_deref()
            .unwrap_or("~/.netrc".as_ref())
            .display();
        match self.stored_login(url) {
            Ok(Some(_)) => format!("check the login for {host} in {netrc}"),
            _ if secrets::may_hold_credentials(url.as_str()) => {
                "check the credentials in the URL".into()
            }
            _ => format!(
                "if it needs a login, add `machine {host} login USER password WORD` to {netrc}"
            ),
        }
    }

    pub fn download(&self, url: &str, to: &Path) -> Result<()> {
        if url.starts_with("file:") {
            return copy_local(url, to);
        }
        ensure!(
            !secrets::has_hidden_query(url),
            diagnostic!("a part of the URL's query was left out, since it may be a credential")
                .hint("pass the `--recipes` that have the whole URL, or a `--mirror` that has the file")
        );
        let url = &secrets::without_hidden_login(url);
        let task =
            LazyCell::new(|| Task::start(format!("downloading {}", text::without_passwords(url))));
        let transfer = Transfer {
            to,
            most: u64::MAX,
            progress: &|done, total| task.update_bytes(done, total),
        };
        let Err(error) = self.resume(url, |client| self.get(client, url), &transfer) else {
            return Ok(());
        };
        match Refusal::status_of(&error) {
            Some(StatusCode::NOT_FOUND) => bail!(NotFound("the server answered 404 Not Found")),
            Some(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                Err(diagnostic!("access was denied")
                    .hint(self.login_advice(&url.parse()?))
                    .caused_by(error))
            }
            _ => Err(error),
        }
    }

    /// Downloads a file, and goes on from where it was cut off for as long as that gets further.
    pub fn resume(
        &self,
        label: &str,
        get: impl Fn(&Client) -> Result<RequestBuilder>,
        transfer: &Transfer,
    ) -> Result<()> {
        let done = Cell::new(0);
        let furthest = Cell::new(0);
        let version = RefCell::new(None::<header::HeaderValue>);
        let request = |client: &Client| {
            let mut request = get(client)?;
            if done.get() > 0 {
                request = request.header(header::RANGE, format!("bytes={}-", done.get()));
                if let Some(tag) = version.borrow().clone() {
                    request = request.header(header::IF_RANGE, tag);
                }
            }
            Ok(request)
        };
        let read = |response: Response| {
            let (start, whole) = range_of(&response);
            if response.status() == StatusCode::RANGE_NOT_SATISFIABLE
                || ![0, done.get()].contains(&start)
            {
                done.set(0);
                bail!(Unreachable(anyhow!(
                    "the server cannot go on where it was cut off"
                )));
            }
            let response = require_success(response)?;
            let tag = response.headers().get(header::ETAG);
            version.replace(
                tag.filter(|tag| !tag.as_bytes().starts_with(b"W/"))
                    .cloned(),
            );
            let length = response.content_length();
            let saved = transfer
                .save(response, start, length, &done)
                .and_then(|()| {
                    let is_short = whole.is_some_and(|whole| done.get() < whole.min(transfer.most));
                    ensure!(
                        !is_short,
                        Unreachable(anyhow!("the server sent only a part"))
                    );
                    Ok(())
                });
            match saved {
                Err(error)
                    if find_cause::<Unreachable>(&error).is_some()
                        && done.get() > furthest.get() =>
                {
                    furthest.set(done.get());
                    event::warn(format!("{label}: {}; trying again", error.root_cause()));
                    Ok(false)
                }
                outcome => outcome.map(|()| true),
            }
        };
        while !self.exchange(label, request, read)? {}
        Ok(())
    }

    /// Sends a request and reads its answer, and retries after a temporary failure of either.
    /// Messages say `label`, since a URL may hold a signature.
    pub fn exchange<T>(
        &self,
        label: &str,
        request: impl Fn(&Client) -> Result<RequestBuilder>,
        read: impl Fn(Response) -> Result<T>,
    ) -> Result<T> {
        let attempt = || {
            let client = self.client()?;
            let request = request(client)?
                .build()
                .map_err(reqwest::Error::without_url)?;
            let method = request.method().clone();
            let response = client
                .execute(request)
                .map_err(|error| Unreachable(error.without_url().into()))?;
            if Refusal::is_temporary(&method, &response) {
                bail!(Unreachable(Refusal::of(response).into()));
            }
            read(response)
        };
        let mut attempts = 0;
        loop {
            attempts += 1;
            let error = match attempt() {
                Err(error) if find_cause::<Unreachable>(&error).is_some() => error,
                outcome => return outcome,
            };
            let refusal = find_cause::<Refusal>(&error);
            let most = if refusal.is_some_and(Refusal::is_busy) {
                PATIENT_ATTEMPTS
            } else {
                ATTEMPTS
            };
            let asked = refusal
                .and_then(|refusal| refusal.retry_after)
                .unwrap_or_default();
            let pause = asked.max(FIRST_PAUSE * 2_u32.pow(attempts - 1));
            if pause > LONGEST_PAUSE {
                let wait = text::duration(pause);
                return Err(diagnostic!("the server asks to be left alone for {wait}")
                    .hint("try again then")
                    .caused_by(error));
            }
            if attempts >= most {
                return Err(diagnostic!("gave up after {attempts} attempts")
                    .hint("check the network, HTTPS_PROXY and SSL_CERT_FILE")
                    .caused_by(error));
            }
            event::warn(format!(
                "{label}: {}; trying again in {}",
                error.root_cause(),
                text::duration(pause)
            ));
            std::thread::sleep(pause);
        }
    }

    fn client(&self) -> Result<&Client> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        // This fails only if a provider is there already.
        #[allow(
            deprecated,
            reason = "all content is checked by digest, and ring builds without CMake"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let agent = concat!("rocbuild/", env!("CARGO_PKG_VERSION"));
        let client = Client::builder()
            .user_agent(agent)
            // After a redirect, it would show the next server the query of the first.
            .referer(false)
            .timeout(TIMEOUT)
            .build()?;
        Ok(self.client.get_or_init(|| client))
    }
}

fn has_login(url: &url::Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

/// The byte that an answer starts at, and the whole file's length if it is a part. A range that cannot
/// be read matches no request.
fn range_of(response: &Response) -> (u64, Option<u64>) {
    if response.status() != StatusCode::PARTIAL_CONTENT {
        return (0, None);
    }
    let range = response
        .headers()
        .get(header::CONTENT_RANGE)
        .and_then(|value| value.to_str().ok());
    let mut numbers = range
        .unwrap_or_default()
        .split([' ', '-', '/'])
        .skip(1)
        .map(|text| text.parse().ok());
    (
        numbers.next().flatten().unwrap_or(u64::MAX),
        numbers.nth(1).flatten(),
    )
}

fn copy_local(url: &str, to: &Path) -> Result<()> {
    let Ok(path) = url::Url::parse(url)?.to_file_path() else {
        bail!(diagnostic!("this is no local path").hint("write file:///DIR/FILE"));
    };
    ensure!(path.is_file(), NotFound("there is no such file"));
    limits::admit_download(fs::metadata(&path)?.len())?;
    fs::copy(path, to)?;
    Ok(())
}
