//! Downloads by `https://`, `http://` and `file://`.

use crate::report::{self, Task};
use anyhow::{Context, Error, Result, anyhow};
use fs_err as fs;
use reqwest::{StatusCode, blocking::Client};
use std::{
    cell::OnceCell,
    fmt,
    io::{Read, Write},
    path::Path,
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
        write!(f, "{}\nhint: check the URL, or pass a `--mirror` that has the file", self.0)
    }
}

impl fmt::Display for Unreachable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the download failed")
    }
}

pub fn file_name(url: &str) -> &str {
    url.split(['?', '#']).next().and_then(|path| path.rsplit('/').next()).unwrap_or(url)
}

#[derive(Default)]
pub struct Http {
    client: OnceCell<Client>,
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
            fs::copy(path, to)?;
            return Ok(());
        }
        for attempt in 1.. {
            match self.attempt(url, to) {
                Err(error) if error.is::<Unreachable>() && attempt < ATTEMPTS => {
                    report::warn(format_args!("{url}: {}; trying again", error.root_cause()));
                    std::thread::sleep(FIRST_PAUSE * 2_u32.pow(attempt - 1));
                }
                Err(error) if error.is::<Unreachable>() => {
                    let hint = "hint: check the network, HTTPS_PROXY and SSL_CERT_FILE, or pass a `--mirror`";
                    return Err(error.context(format!("gave up after {ATTEMPTS} attempts\n{hint}")));
                }
                outcome => return outcome,
            }
        }
        unreachable!("the last attempt returns")
    }

    fn attempt(&self, url: &str, to: &Path) -> Result<()> {
        let mut response = self.client()?.get(url).send().context(Unreachable)?;
        let status = response.status();
        let refusal = || anyhow!("the server answered {status}");
        match status {
            StatusCode::NOT_FOUND => {
                return Err(Error::msg(NotFound("the server answered 404 Not Found")));
            }
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => {
                return Err(refusal().context(Unreachable));
            }
            _ if status.is_server_error() => return Err(refusal().context(Unreachable)),
            _ if !status.is_success() => return Err(refusal()),
            _ => {}
        }
        let task = Task::start(format!("downloading {}", report::without_passwords(url)));
        let (mut file, total) = (fs::File::create(to)?, response.content_length());
        let (mut buffer, mut done) = (vec![0; 1 << 16], 0);
        loop {
            let count = response.read(&mut buffer).context(Unreachable)?;
            if count == 0 {
                return Ok(());
            }
            file.write_all(&buffer[..count])?;
            done += count as u64;
            task.update_bytes(done, total);
        }
    }

    fn client(&self) -> Result<&Client> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        // This fails only if a provider is there already.
        #[allow(
            deprecated,
            reason = "sources are public and pinned, and ring builds without CMake"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let agent = concat!("rocbuild/", env!("CARGO_PKG_VERSION"));
        let client = Client::builder().user_agent(agent).timeout(PATIENCE).build()?;
        Ok(self.client.get_or_init(|| client))
    }
}
