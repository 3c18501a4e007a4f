//! Downloads by `https://`, `http://` and `file://`, and HTTP requests that are tried again.

use super::limits;
use crate::{
    event::{self, Task},
    text,
};
use anyhow::{Context, Error, Result, anyhow, ensure};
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
/// For connecting, and for each read: a slow download may take any time, a silent one may not.
const PATIENCE: Duration = Duration::from_secs(30);

/// There is no such file.
#[derive(Debug)]
pub struct NotFound(&'static str);

/// The server failed in a way that may pass.
#[derive(Debug)]
pub struct Unreachable;

impl fmt::Display for NotFound {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{}\nhint: check the URL, or pass a `--mirror` that has the file",
            self.0
        )
    }
}

impl fmt::Display for Unreachable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the transfer failed")
    }
}

pub fn file_name(url: &str) -> &str {
    url.split(['?', '#'])
        .next()
        .and_then(|path| path.rsplit('/').next())
        .unwrap_or(url)
}

/// A file in the folder at `base`. A query stays, since it may grant access.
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
    let (mut file, mut buffer, mut done) = (fs::File::create(to)?, vec![0; 1 << 16], 0);
    loop {
        let count = input.read(&mut buffer).context(Unreachable)?;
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
            let path = url::Url::parse(url)?.to_file_path();
            let path =
                path.map_err(|()| anyhow!("this is no local path\nhint: write file:///DIR/FILE"))?;
            if !path.is_file() {
                return Err(Error::msg(NotFound("there is no such file")));
            }
            limits::admit_download(fs::metadata(&path)?.len())?;
            fs::copy(path, to)?;
            return Ok(());
        }
        self.exchange(
            url,
            |client| Ok(client.get(url)),
            |mut response| {
                if response.status() == StatusCode::NOT_FOUND {
                    return Err(Error::msg(NotFound("the server answered 404 Not Found")));
                }
                require_success(&response)?;
                let task = Task::start(format!("downloading {}", text::without_passwords(url)));
                let total = response.content_length();
                save(&mut response, to, &task, total).map(drop)
            },
        )
    }

    /// Sends a request and reads its answer, again if either fails in a way that may pass.
    /// Messages say `label`, since a URL may hold a signature.
    pub fn exchange<T>(
        &self,
        label: &str,
        request: impl Fn(&Client) -> Result<RequestBuilder>,
        read: impl Fn(Response) -> Result<T>,
    ) -> Result<T> {
        let attempt = || {
            let sent = request(self.client()?)?
                .send()
                .map_err(reqwest::Error::without_url);
            let response = sent.context(Unreachable)?;
            let busy = [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS];
            if response.status().is_server_error() || busy.contains(&response.status()) {
                require_success(&response).context(Unreachable)?;
            }
            read(response)
        };
        for failures in 0..ATTEMPTS - 1 {
            match attempt() {
                Err(error) if error.is::<Unreachable>() => {
                    event::warn(format!("{label}: {}; trying again", error.root_cause()));
                    std::thread::sleep(FIRST_PAUSE * 2_u32.pow(failures));
                }
                outcome => return outcome,
            }
        }
        attempt().map_err(|error| match error.is::<Unreachable>() {
            true => error.context(format!("gave up after {ATTEMPTS} attempts\nhint: check the network, HTTPS_PROXY and SSL_CERT_FILE")),
            false => error,
        })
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
            .timeout(PATIENCE)
            .build()?;
        Ok(self.client.get_or_init(|| client))
    }
}
