//! Hashes a tree in the Nix archive format, as `guix hash -r` does.

use crate::{
    digest::{Digest, Hasher},
    files,
};
use anyhow::Result;
use fs_err as fs;
use std::{
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::Path,
};

pub fn hash(tree: &Path) -> Result<Digest> {
    let mut nar = Nar(Hasher::default());
    nar.strings(&[b"nix-archive-1"]);
    nar.node(tree)?;
    Ok(nar.0.finish())
}

struct Nar(Hasher);

impl Nar {
    fn strings(&mut self, strings: &[&[u8]]) {
        for string in strings {
            self.0.update(&(string.len() as u64).to_le_bytes());
            self.0.update(string);
            self.0
                .update(&[0; 8][..string.len().next_multiple_of(8) - string.len()]);
        }
    }

    fn node(&mut self, path: &Path) -> Result<()> {
        let metadata = fs::symlink_metadata(path)?;
        self.strings(&[b"(", b"type"]);
        if metadata.is_symlink() {
            self.strings(&[
                b"symlink",
                b"target",
                fs::read_link(path)?.as_os_str().as_bytes(),
            ]);
        } else if metadata.is_dir() {
            self.strings(&[b"directory"]);
            for child in files::children(path)? {
                let name = child.file_name().unwrap_or_default().as_bytes();
                self.strings(&[b"entry", b"(", b"name", name, b"node"]);
                self.node(&child)?;
                self.strings(&[b")"]);
            }
        } else {
            self.strings(&[b"regular"]);
            if metadata.permissions().mode() & 0o100 != 0 {
                self.strings(&[b"executable", b""]);
            }
            self.strings(&[b"contents", &fs::read(path)?]);
        }
        self.strings(&[b")"]);
        Ok(())
    }
}
