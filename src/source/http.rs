//! Downloads by `https://`, `http://` and `file://`, and HTTP requests that are tried again.

use super::limits;
use crate::{
    diagnostic::find_cause,
    event::{self, Task},
    text,
};
use anyhow::{Error, Result, bail, ensure};
use fs_err as fs;
use reqwest::{
    StatusCode,
    blocking::{Client, RequestBuilder, Response},
};
use std::{
    fmt,
    io::{Read, Write},
    path::Path,
    sync::OnceLock,
    time::Duration,
};

const ATTEMPTS: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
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
pub struct Unreachable(Error);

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

/// A file in the folder at `base`. The query is kept, since it may hold an access token.
pub fn below(base: &url::Url, relative: &str) -> url::Url {
    let mut url = base.clone();
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(relative.split('/'));
    }
    url
}

pub fn require_success(response: &Response) -> Result<()> {
    ensure!(
        response.status().is_success(),
        "the server answered {}",
        response.status()
    );
    Ok(())
}

/// Writes `input` to a file, showing progress, and returns its length.
pub fn save(input: &mut dyn Read, to: &Path, task: &Task, total: Option<u64>) -> Result<u64> {
    limits::admit_download(total.unwrap_or(0))?;
    let mut file = fs::File::create(to)?;
    let mut buffer = vec![0; 1 << 16];
    let mut done = 0;
    loop {
        let count = input
            .read(&mut buffer)
            .map_err(|error| Unreachable(error.into()))?;
        if count == 0 {
            return Ok(done);
        }
        file.write_all(&buffer[..count])?;
        done += count as u64;
        limits::admit_download(done)?;
        task.update_bytes(done, total);
    }
}

#[derive(Default)]
pub struct Http {
    client: OnceLock<Client>,
}

impl Http {
    pub fn download(&self, url: &str, to: &Path) -> Result<()> {
        if url.starts_with("file:") {
            return copy_local(url, to);
        }
        self.exchange(
            url,
            |client| Ok(client.get(url)),
            |mut response| {
                if response.status() == StatusCode::NOT_FOUND {
                    bail!(NotFound("the server answered 404 Not Found"));
                }
                require_success(&response)?;
                let task = Task::start(format!("downloading {}", text::without_passwords(url)));
                let total = response.content_length();
                save(&mut response, to, &task, total)?;
                Ok(())
            },
        )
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
            let response = request(self.client()?)?
                .send()
                .map_err(|error| Unreachable(error.without_url().into()))?;
            let busy = [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS];
            if response.status().is_server_error() || busy.contains(&response.status()) {
                require_success(&response).map_err(Unreachable)?;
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
            if attempts == ATTEMPTS {
                return Err(diagnostic!("gave up after {ATTEMPTS} attempts")
                    .hint("check the network, HTTPS_PROXY and SSL_CERT_FILE")
                    .caused_by(error));
            }
            event::warn(format!("{label}: {}; trying again", error.root_cause()));
            std::thread::sleep(FIRST_PAUSE * 2_u32.pow(attempts - 1));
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
            .timeout(TIMEOUT)
            .build()?;
        Ok(self.client.get_or_init(|| client))
    }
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
