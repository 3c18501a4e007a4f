//! The digests of the files that this process has sealed, so that it need not hash them again before
//! it links them into an environment or a sandbox.
//!
//! A file is known by its inode and its change time, which no tool can set. So a file is forgotten
//! once anything has been done to it, even a new link through which it could be edited.

use crate::digest::Digest;
use std::{
    collections::BTreeMap,
    fs::Metadata,
    os::unix::fs::MetadataExt,
    sync::{Mutex, MutexGuard, PoisonError},
};

/// A file's device, inode, size and number of links, and its times of modification and change.
type State = ([u64; 4], [i64; 3]);

fn state(file: &Metadata) -> State {
    (
        [file.dev(), file.ino(), file.len(), file.nlink()],
        [file.mtime(), file.ctime(), file.ctime_nsec()],
    )
}

fn digests() -> MutexGuard<'static, BTreeMap<State, Digest>> {
    static DIGESTS: Mutex<BTreeMap<State, Digest>> = Mutex::new(BTreeMap::new());
    DIGESTS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn remember(file: &Metadata, digest: Digest) {
    digests().insert(state(file), digest);
}

pub fn digest_of(file: &Metadata) -> Option<Digest> {
    digests().get(&state(file)).copied()
}
