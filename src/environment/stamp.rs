//! Tells whether a generation's tree has been touched since its files were last hashed.
//!
//! All files of all builds have one modification time, so that time does not show that a file was
//! replaced by another build's copy. The inode and its change time do: no tool can set them. Linking
//! a file into another tree alters its change time too, which only costs one more hashing.

use super::Environment;
use crate::{digest::Digest, files};
use anyhow::Result;
use fs_err as fs;
use std::{os::unix::fs::MetadataExt, path::PathBuf};

#[derive(PartialEq)]
pub struct Stamp(String);

impl Environment {
    /// The tree as it is now.
    pub(super) fn stamp(&self, number: u32) -> Result<Stamp> {
        let tree = self.tree(number);
        let mut entries = Vec::new();
        for (name, _) in files::walk(&tree)? {
            let file = fs::symlink_metadata(tree.join(&name))?;
            let name = name.to_string_lossy().into_owned();
            entries.push((
                name,
                file.ino(),
                file.len(),
                file.ctime(),
                file.ctime_nsec(),
            ));
        }
        Ok(Stamp(Digest::of_value(&(number, entries)).to_string()))
    }

    /// The stamp of the last tree that was found intact.
    pub(super) fn intact_stamp(&self) -> Option<Stamp> {
        fs::read_to_string(self.stamp_path()).ok().map(Stamp)
    }

    /// The stamp only saves work, so it is not synced, and a failure to write it is no error.
    pub(super) fn remember_intact(&self, stamp: &Stamp) {
        let _ = fs::write(self.stamp_path(), &stamp.0);
    }

    fn stamp_path(&self) -> PathBuf {
        self.home.join("intact")
    }
}
