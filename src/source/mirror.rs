//! Folders and servers that may hold sources under any name.

use super::http::{self, Http};
use crate::{digest::Digest, root::Root, text::address::Address};
use anyhow::{Result, anyhow, ensure};
use std::{
    cell::{Cell, OnceCell},
    collections::HashMap,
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
        let base = match Address::of(text) {
            Address::Url(url) => {
                Url::parse(url).map_err(|error| anyhow!("--mirror {text}: {error}"))?
            }
            Address::Folder(folder) => {
                ensure!(folder.is_dir(), "--mirror {text}: no such folder");
                Url::from_directory_path(std::path::absolute(folder)?).expect("absolute")
            }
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

    pub fn is_given_up(&self) -> bool {
        self.unreachable.get()
    }

    /// Where the file may be. The index is made only if both guesses fail, since it may mean
    /// hashing a whole folder.
    pub fn candidates<'a>(
        &'a self,
        digest: Digest,
        name: &str,
        root: &'a Root,
        http: &'a Http,
    ) -> impl Iterator<Item = String> + 'a {
        let guesses = [self.url_of(&digest.to_string()), self.url_of(name)];
        let indexed = std::iter::once_with(move || self.index(root, http).get(&digest).cloned());
        guesses.into_iter().chain(indexed.flatten())
    }

    pub fn url_of(&self, relative: &str) -> String {
        http::below(&self.base, relative).into()
    }

    /// What cannot be read is left out, since the source may still be found elsewhere.
    fn index(&self, root: &Root, http: &Http) -> &HashMap<Digest, String> {
        self.index.get_or_init(|| {
            if self.is_local() {
                self.index_folder()
            } else {
                self.index_server(root, http).unwrap_or_default()
            }
        })
    }

    fn index_folder(&self) -> HashMap<Digest, String> {
        let folder = self.base.to_file_path().unwrap_or_default();
        let mut index = HashMap::new();
        for entry in walkdir::WalkDir::new(folder).into_iter().flatten() {
            let path = entry.path();
            if path.is_file()
                && let Ok(digest) = Digest::of_file(path)
                && let Ok(url) = Url::from_file_path(path)
            {
                index.insert(digest, url.into());
            }
        }
        index
    }

    fn index_server(&self, root: &Root, http: &Http) -> Result<HashMap<Digest, String>> {
        let scratch = root.scratch()?;
        let file = scratch.path().join("sums");
        http.download(&self.url_of("SHA256SUMS"), &file)?;
        let mut index = HashMap::new();
        for line in fs_err::read_to_string(file)?.lines() {
            if let Some((digest, name)) = line.trim_start_matches('\u{feff}').split_once(' ')
                && let Ok(digest) = digest.parse()
            {
                // sha256sum puts `*` before a file that it read in binary mode.
                index.insert(digest, self.url_of(name.trim().trim_start_matches('*')));
            }
        }
        Ok(index)
    }
}
