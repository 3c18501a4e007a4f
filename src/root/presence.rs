//! Signs that a host is working in the root, for file systems whose locks hold on one node only.

use crate::files;
use std::{
    collections::BTreeSet,
    path::Path,
    sync::mpsc::{self, RecvTimeoutError, Sender},
    time::{Duration, SystemTime},
};
use tempfile::NamedTempFile;

const START: &str = "working-";
const RENEWED_EVERY: Duration = Duration::from_secs(15);

/// Long enough for NFS to show a file's new time, and for two clocks to differ a little.
const STALE_AFTER: Duration = Duration::from_secs(100);

/// A file whose time is renewed until this is dropped.
pub struct Presence {
    _file: NamedTempFile,
    _stop: Sender<()>,
}

impl Presence {
    /// A full disk is no reason to refuse work that may need no room, so this may do nothing.
    pub fn announce(folder: &Path) -> Option<Self> {
        std::fs::create_dir_all(folder).ok()?;
        let start = format!("{START}{}-", files::host_name());
        let file = tempfile::Builder::new()
            .prefix(&start)
            .tempfile_in(folder)
            .ok()?;
        let handle = file.as_file().try_clone().ok()?;
        let (stop, stopped) = mpsc::channel();
        std::thread::spawn(move || {
            while stopped.recv_timeout(RENEWED_EVERY) == Err(RecvTimeoutError::Timeout) {
                let _ = handle.set_modified(SystemTime::now());
            }
        });
        Some(Self {
            _file: file,
            _stop: stop,
        })
    }
}

/// The other hosts that are working, or were killed a moment ago.
pub fn other_hosts(folder: &Path) -> BTreeSet<String> {
    let mut hosts = BTreeSet::new();
    for path in files::children(folder).unwrap_or_default() {
        if let Some((host, _)) = files::name_of(&path)
            .strip_prefix(START)
            .and_then(|rest| rest.split_once('-'))
            && let Ok(time) = path.metadata().and_then(|metadata| metadata.modified())
            && let difference = time.elapsed().unwrap_or_else(|ahead| ahead.duration())
            && difference < STALE_AFTER
        {
            hosts.insert(host.to_owned());
        }
    }
    hosts.remove(&files::host_name());
    hosts
}
