//! The folder that holds all of rocbuild's state.

mod area;
mod isolation;
pub mod lock;
mod presence;
pub mod state;

pub use area::Area;
pub use isolation::Isolation;

use crate::{
    diagnostic::{Diagnose, event},
    digest::Digest,
    files,
    recipe::Origin,
    text::listed,
};
use anyhow::{Result, ensure};
use fs_err as fs;
use lock::Lock;
use presence::Presence;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeSet,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

const MARKER: &str = "rocbuild.json";

/// Shared by all processes that write to the root; `gc` holds it alone.
const WORK_LOCK: &str = "rocbuild.lck";

/// The file that marks a folder as a root.
#[derive(Default, Serialize, Deserialize)]
struct Marker {
    /// The origin of sources that rocbuild 0.1 chose for this root. The root keeps it, so that
    /// nothing is built again.
    origin: Option<Origin>,
}

#[derive(Clone)]
pub struct Root {
    path: PathBuf,
    /// Outputs that were built with weaker isolation count as missing.
    pub least_isolation: Isolation,
    /// The public keys that this command trusts.
    pub trusted_keys: Vec<String>,
}

impl Root {
    /// Opens a root for reading. It need not exist.
    pub fn open(path: &Path) -> Result<Self> {
        let root = Self {
            path: std::path::absolute(path)?,
            least_isolation: Isolation::Environment,
            trusted_keys: Vec::new(),
        };
        // Refuses a root of a later format.
        root.marker()?;
        Ok(root)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn area(&self, area: Area) -> PathBuf {
        self.path.join(area.folder())
    }

    pub fn exists(&self) -> bool {
        self.path.join(MARKER).exists()
    }

    fn marker(&self) -> Result<Marker> {
        Ok(state::read_if_sound(&self.marker_path())?.unwrap_or_default())
    }

    pub fn marker_path(&self) -> PathBuf {
        self.path.join(MARKER)
    }

    /// Why the marker cannot be read. A damaged marker loses nothing that cannot be found out again.
    pub fn marker_damage(&self) -> Option<anyhow::Error> {
        state::read::<Marker>(&self.marker_path()).err()
    }

    pub fn rewrite_marker(&self) -> Result<()> {
        state::write(&self.marker_path(), &self.marker()?)
    }

    pub fn origin(&self) -> Result<Option<Origin>> {
        Ok(self.marker()?.origin)
    }

    /// Makes the root writable by this process, and keeps `gc` out until the lock is dropped.
    pub fn begin_work(&self) -> Result<Work> {
        self.create().or_diagnose(|| {
            diagnostic!("cannot use {} as the root", self.path.display())
                .hint("name a writable folder with --root")
        })?;
        self.ensure_not_a_users()?;
        let path = self.path.join(WORK_LOCK);
        let alone = Lock::try_exclusive(&path)?;
        let presence = Presence::announce(&self.area(Area::Locks));
        if alone.is_some() {
            self.clear_scratch();
        }
        drop(alone);
        let lock = Lock::shared(&path, "garbage collection")?;
        Ok(Work {
            _presence: presence,
            _lock: lock,
        })
    }

    /// The caller holds the work lock alone, so whatever is in `scratch/` was left by a killed process.
    fn clear_scratch(&self) {
        let others = self.other_hosts();
        if others.is_empty() {
            // Another user's files may resist; they are in nobody's way.
            for path in files::children(&self.area(Area::Scratch)).unwrap_or_default() {
                let _ = files::remove(&path);
            }
            return;
        }
        event::warn(
            diagnostic!("{} is working in this root, or has just been killed, and no lock shows it", listed(others))
                .hint("if this file system's locks hold on one node only, change each environment from one node"),
        );
    }

    /// The other hosts that show signs of working here.
    pub fn other_hosts(&self) -> BTreeSet<String> {
        presence::other_hosts(&self.area(Area::Locks))
    }

    /// Waits until no other process works in the root.
    pub fn lock_alone(&self) -> Result<Work> {
        self.ensure_not_a_users()?;
        let lock = Lock::exclusive(&self.path.join(WORK_LOCK), "other rocbuild processes")?;
        while let Some(host) = self.other_hosts().pop_first() {
            event::note(format!(
                "waiting for {host}, which is working in this root or has just been killed"
            ));
            std::thread::sleep(Duration::from_secs(1));
        }
        Ok(Work {
            _presence: None,
            _lock: lock,
        })
    }

    /// Keeps `gc` and repairs out while the root is read, where locks can be had at all.
    pub fn begin_reading(&self) -> Option<Lock> {
        Lock::for_reading(&self.path.join(WORK_LOCK), "garbage collection").ok()
    }

    /// Refuses the superuser in another user's root, since that user could neither change nor delete
    /// the superuser's files.
    fn ensure_not_a_users(&self) -> Result<()> {
        let owner = self
            .marker_path()
            .metadata()
            .map_or(0, |metadata| metadata.uid());
        ensure!(
            owner == 0 || !rustix::process::geteuid().is_root(),
            diagnostic!("{} belongs to user {owner}, who could not delete what the superuser adds", self.path.display())
                .hint("run this as that user, name another --root, or take the folder over with `chown -R`")
        );
        Ok(())
    }

    fn create(&self) -> Result<()> {
        if self.exists() {
            return Ok(());
        }
        // `gc` empties these folders without asking, so they must not hold someone else's files.
        for area in Area::CACHES.into_iter().chain(Area::SWEPT) {
            // Another process may have made the root since the check above.
            ensure!(
                files::children(&self.area(area))?.is_empty() || self.exists(),
                "it already has a `{}` folder that rocbuild did not make",
                area.folder()
            );
        }
        state::write(&self.path.join(MARKER), &Marker::default())
    }

    /// Waits until this process alone works on the thing called `name`.
    pub fn lock_item(&self, name: &str, holder: &str) -> Result<Lock> {
        Lock::exclusive(
            &self.area(Area::Locks).join(Digest::of(name).to_string()),
            holder,
        )
    }

    /// An empty folder on the root's file system, removed when dropped.
    pub fn scratch(&self) -> Result<Scratch> {
        let area = self.area(Area::Scratch);
        fs::create_dir_all(&area)?;
        let folder = tempfile::Builder::new().prefix("work").tempdir_in(&area)?;
        Ok(Scratch(folder.keep()))
    }
}

/// Held by a process that writes to the root.
pub struct Work {
    _presence: Option<Presence>,
    _lock: Lock,
}

pub struct Scratch(PathBuf);

impl Scratch {
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // What cannot be removed now is swept up by the next run.
        let _ = files::remove(&self.0);
    }
}
