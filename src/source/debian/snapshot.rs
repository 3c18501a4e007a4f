//! Debian's snapshot service. It names files by SHA-1, so a file is found through the revisions of
//! its package, and recognised by its SHA-256 once it has been downloaded.

use super::{
    index,
    package_file::{PackageFile, PackageKind},
    service::{add_below, read_url},
};
use crate::{
    host::packages::upstream_version,
    source::{downloads::Downloads, http},
};
use anyhow::{Result, anyhow};
use serde::{Deserialize, de::DeserializeOwned};
use std::{
    collections::{BTreeMap, HashSet},
    io::BufReader,
    path::PathBuf,
};
use url::Url;

/// The answer to `/mr/package/NAME/` and to `/mr/binary/NAME/`, newest first.
#[derive(Deserialize)]
struct Revisions {
    result: Vec<Revision>,
}

#[derive(Deserialize)]
struct Revision {
    /// The version of the source package.
    version: String,
    #[serde(flatten)]
    binary: Option<BinaryRevision>,
}

#[derive(Deserialize)]
struct BinaryRevision {
    source: String,
    binary_version: String,
}

/// The answer to `srcfiles` and to `binfiles`.
#[derive(Deserialize)]
struct Files {
    /// The names that each file has had, by its SHA-1.
    fileinfo: BTreeMap<String, Vec<FileInfo>>,
}

#[derive(Deserialize)]
struct FileInfo {
    name: String,
}

pub fn download(downloads: &Downloads, service: &Url, file: &PackageFile) -> Result<PathBuf> {
    let (package, version) = (file.package, file.version);
    let list = match file.kind {
        PackageKind::Source => format!("mr/package/{package}/"),
        PackageKind::Binary => format!("mr/binary/{package}/"),
    };
    let revisions: Revisions = ask(downloads, &http::below(service, &list))?;
    let mut failure = anyhow!("it has no version {version} of {package}");
    // Several revisions of a source package share one archive.
    let mut tried = HashSet::new();
    for revision in revisions.result {
        let Some(listing) = revision.listing(file) else {
            continue;
        };
        let mut url = http::below(service, &listing);
        url.query_pairs_mut().append_pair("fileinfo", "1");
        let files: Files = ask(downloads, &url)?;
        for (sha1, names) in files.fileinfo {
            if names.iter().any(|it| may_be_wanted(&it.name)) && tried.insert(sha1.clone()) {
                match add_below(downloads, service, &format!("file/{sha1}"), file.sha256) {
                    Ok(path) => return Ok(path),
                    Err(error) => failure = error,
                }
            }
        }
    }
    Err(failure)
}

impl Revision {
    /// Where the files of this revision are listed, unless it is of another upstream version.
    fn listing(&self, file: &PackageFile) -> Option<String> {
        let (package, version) = (file.package, &self.version);
        let (own_version, listing) = match &self.binary {
            None => (version, format!("mr/package/{package}/{version}/srcfiles")),
            Some(BinaryRevision {
                source,
                binary_version,
            }) => (
                binary_version,
                format!("mr/package/{source}/{version}/binfiles/{package}/{binary_version}"),
            ),
        };
        (upstream_version(own_version) == file.version).then_some(listing)
    }
}

fn may_be_wanted(name: &str) -> bool {
    index::is_upstream_archive(name) || name.ends_with("_amd64.deb") || name.ends_with("_all.deb")
}

fn ask<T: DeserializeOwned>(downloads: &Downloads, url: &Url) -> Result<T> {
    read_url(downloads, url, |answer| {
        Ok(serde_json::from_reader(BufReader::new(answer))?)
    })
}
