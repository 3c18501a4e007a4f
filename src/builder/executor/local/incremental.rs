//! Keeps a copy of a source tree up to date, so that a build tool redoes only what changed.

use crate::{digest::Digest, files, root::state};
use anyhow::Result;
use fs_err as fs;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

/// A digest of each file as it was last handed to the build.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Synced {
    files: BTreeMap<PathBuf, Digest>,
}

/// Copies a link, or a file with its time.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    files::remove(to)?;
    files::create_parent(to)?;
    if from.is_symlink() {
        return Ok(fs::os::unix::fs::symlink(fs::read_link(from)?, to)?);
    }
    fs::copy(from, to)?;
    fs::File::open(to)?
        .file()
        .set_modified(fs::metadata(from)?.modified()?)?;
    files::set_mode(to, if is_executable(from)? { 0o755 } else { 0o644 })
}

fn is_executable(path: &Path) -> Result<bool> {
    Ok(fs::metadata(path)?.permissions().mode() & 0o100 != 0)
}

/// Brings `to` up to date, touching only what changed and keeping what builds have made there.
pub fn sync(from: &Path, to: &Path, record: &Path) -> Result<()> {
    let old: Synced = state::read(record)?.unwrap_or_default();
    let mut new = Synced::default();
    for (name, kind) in files::walk(from)? {
        let path = from.join(&name);
        let digest = match fs::read_link(&path) {
            _ if kind.is_dir() => Digest::of_value(&"folder"),
            Ok(target) => Digest::of_value(&target.as_os_str().as_bytes()),
            Err(_) => Digest::of_value(&(Digest::of_file(&path)?, is_executable(&path)?)),
        };
        new.files.insert(name, digest);
    }
    // If this run is killed, the next must not trust the record for a file that was touched.
    let is_same = |name: &PathBuf| old.files.get(name) == new.files.get(name);
    let mut unsure = old.clone();
    for (_, digest) in unsure.files.iter_mut().filter(|(name, _)| !is_same(name)) {
        *digest = Digest::of("");
    }
    state::write(record, &unsure)?;
    fs::create_dir_all(to)?;
    for name in old.files.keys().rev().filter(|name| !is_same(name)) {
        files::remove(&files::inside(to, name)?)?;
    }
    // Copied files get times after those of all that was built. They keep the order of their times
    // in the checkout, so that a stale object in the checkout stays older than its source.
    let (now, mut copied) = (SystemTime::now(), BTreeMap::<_, Vec<_>>::new());
    for name in new.files.keys() {
        let (source, destination) = (from.join(name), files::inside(to, name)?);
        if is_same(name) && destination.symlink_metadata().is_ok() {
            continue;
        }
        if source.is_dir() && !source.is_symlink() {
            fs::create_dir_all(destination)?;
        } else {
            copy(&source, &destination)?;
            if !source.is_symlink() {
                copied
                    .entry(fs::metadata(source)?.modified()?)
                    .or_default()
                    .push(destination);
            }
        }
    }
    for (rank, paths) in (0..).zip(copied.values()) {
        for path in paths {
            fs::File::open(path)?
                .file()
                .set_modified(now + Duration::from_nanos(rank))?;
        }
    }
    state::write(record, &new)
}
