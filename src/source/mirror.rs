//! Folders and servers that may hold sources under any name.

use super::Fetcher;
use crate::digest::Digest;
use anyhow::{Result, anyhow, ensure};
use std::{
    cell::{Cell, OnceCell},
    collections::HashMap,
    path::PathBuf,
};
use url::Url;

pub struct Mirror {
    base: Url,
    /// URLs by digest: of every file in a folder, or of those in a server's `SHA256SUMS`.
    index: OnceCell<HashMap<Digest, String>>,
    unreachable: Cell<bool>,
}

impl Mirror {
    pub fn new(text: &str) -> Result<Self> {
        let base = if text.contains("://") {
            Url::parse(text).map_err(|error| anyhow!("--mirror {text}: {error}"))?
        } else {
            let folder = std::path::absolute(text)?;
            ensure!(folder.is_dir(), "--mirror {text}: no such folder");
            Url::from_directory_path(folder).expect("absolute")
        };
        Ok(Self {
            base,
            index: OnceCell::new(),
            unreachable: Cell::new(false),
        })
    }

    pub fn is_local(&self) -> bool {
        self.base.scheme() == "file"
    }

    pub fn give_up(&self) {
        self.unreachable.set(true);
    }

    /// Where the file may be. The index comes last, since making it may read a whole folder.
    pub fn candidates<'a>(
        &'a self,
        digest: Digest,
        name: &str,
        fetcher: &'a Fetcher,
    ) -> impl Iterator<Item = String> + 'a {
        let guesses = [self.url_of(&digest.to_string()), self.url_of(name)];
        let indexed = std::iter::once_with(move || {
            self.index
                .get_or_init(|| self.make_index(fetcher))
                .get(&digest)
                .cloned()
        });
        (!self.unreachable.get())
            .then(|| guesses.into_iter().chain(indexed.flatten()))
            .into_iter()
            .flatten()
    }

    pub fn url_of(&self, relative: &str) -> String {
        super::http::below(&self.base, relative).into()
    }

    /// A mirror is only a chance, so what cannot be read is passed over.
    fn make_index(&self, fetcher: &Fetcher) -> HashMap<Digest, String> {
        if self.is_local() {
            let entries = walkdir::WalkDir::new(self.base.to_file_path().unwrap_or_default());
            let paths = entries
                .into_iter()
                .flatten()
                .map(walkdir::DirEntry::into_path);
            let described = |path: PathBuf| {
                Some((
                    Digest::of_file(&path).ok()?,
                    Url::from_file_path(path).ok()?.into(),
                ))
            };
            return paths
                .filter(|path| path.is_file())
                .filter_map(described)
                .collect();
        }
        let sums = fetcher.root.scratch().and_then(|scratch| {
            let file = scratch.path().join("sums");
            fetcher.download(&self.url_of("SHA256SUMS"), &file)?;
            Ok(fs_err::read_to_string(file)?)
        });
        let entry = |line: &str| {
            let (digest, name) = line.trim_start_matches('\u{feff}').split_once(' ')?;
            Some((
                digest.parse().ok()?,
                self.url_of(name.trim().trim_start_matches('*')),
            ))
        };
        sums.unwrap_or_default().lines().filter_map(entry).collect()
    }
}
