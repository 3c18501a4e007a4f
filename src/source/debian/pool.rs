//! Debian's own archive, without apt. A suite's index says where in the pool each file is.

use super::{
    index,
    package_file::{PackageFile, PackageKind},
    service::{add_below, read_url},
};
use crate::{
    digest::Digest,
    source::{downloads::Downloads, http},
};
use anyhow::{Context, Result};
use std::{
    cell::RefCell,
    collections::{HashMap, hash_map::Entry},
    io::{self, BufReader, Read},
    path::PathBuf,
};
use url::Url;

/// The largest index of Debian's is about 70 MB.
const INDEX_BYTES: u64 = 512 << 20;

/// The path of each file in a suite, by its digest.
type Paths = HashMap<Digest, String>;

pub struct Pool {
    archive: Url,
    indexes: RefCell<HashMap<(String, PackageKind), Paths>>,
}

impl Pool {
    pub fn new(archive: Url) -> Self {
        Self {
            archive,
            indexes: RefCell::default(),
        }
    }

    pub fn download(&self, downloads: &Downloads, file: &PackageFile) -> Result<PathBuf> {
        let mut indexes = self.indexes.borrow_mut();
        let paths = match indexes.entry((file.suite.to_owned(), file.kind)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(self.read_index(downloads, file)?),
        };
        let path = paths
            .get(&file.sha256)
            .with_context(|| format!("{} does not list the file", file.suite))?;
        add_below(downloads, &self.archive, path, file.sha256)
    }

    /// The index's signature goes unchecked, since the recipe's digest verifies the file.
    fn read_index(&self, downloads: &Downloads, file: &PackageFile) -> Result<Paths> {
        let name = match file.kind {
            PackageKind::Source => "source/Sources.xz",
            PackageKind::Binary => "binary-amd64/Packages.xz",
        };
        let url = http::below(&self.archive, &format!("dists/{}/main/{name}", file.suite));
        let records = read_url(downloads, &url, |compressed| {
            let index = lzma_rust2::XzReader::new(BufReader::new(compressed), true);
            Ok(io::read_to_string(index.take(INDEX_BYTES))?)
        })?;
        let files = index::parse(&records).into_iter();
        Ok(files.map(|file| (file.sha256, file.path)).collect())
    }
}
