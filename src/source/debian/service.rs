//! Requests to Debian's web services. Errors name the path alone, since an address may hold a password.

use crate::{
    digest::Digest,
    source::{downloads::Downloads, http},
};
use anyhow::{Context, Result};
use std::path::PathBuf;
use url::Url;

/// Downloads an index or an answer, and returns what `read` makes of it.
pub fn read_url<T>(
    downloads: &Downloads,
    url: &Url,
    read: impl FnOnce(fs_err::File) -> Result<T>,
) -> Result<T> {
    let scratch = downloads.root.scratch()?;
    let path = scratch.path().join("download");
    downloads
        .download(url.as_str(), &path)
        .and_then(|()| read(fs_err::File::open(&path)?))
        .with_context(|| format!("cannot read {}", url.path()))
}

/// Adds the file at a path below a service's address to the download cache.
pub fn add_below(downloads: &Downloads, base: &Url, path: &str, sha256: Digest) -> Result<PathBuf> {
    let url = http::below(base, path);
    downloads
        .add_with(sha256, |to| downloads.download(url.as_str(), to))
        .with_context(|| format!("cannot fetch {}", url.path()))
}
