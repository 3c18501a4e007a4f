//! The folder that holds all of rocbuild's state.

mod area;
mod isolation;
pub mod lock;
pub mod state;

pub use area::Area;
pub use isolation::Isolation;

use crate::{diagnostic::Diagnose, digest::Digest, files, recipe::Origin};
use anyhow::{Result, ensure};
use fs_err as fs;
use lock::Lock;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

const MARKER: &str = "rocbuild.json";

/// Shared by all processes that write to the root; `gc` holds it alone.
const WORK_LOCK: &str = "rocbuild.lck";

/// The file that marks a folder as a root.
#[derive(Default, Serialize, Deserialize)]
struct Marker {
    /// Where this root has been taking its sources from.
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
        // Refuses a root whose marker is damaged or of a later format.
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
        Ok(state::read(&self.path.join(MARKER))?.unwrap_or_default())
    }

    pub fn origin(&self) -> Result<Option<Origin>> {
        Ok(self.marker()?.origin)
    }

    pub fn remember_origin(&self, origin: Origin) -> Result<()> {
        state::write(
            &self.path.join(MARKER),
            &Marker {
                origin: Some(origin),
            },
        )
    }

    /// Makes the root writable by this process, and keeps `gc` out until the lock is dropped.
    pub fn begin_work(&self) -> Result<Lock> {
        self.create().or_diagnose(|| {
            diagnostic!("cannot use {} as the root", self.path.display())
                .hint("name a writable folder with --root")
        })?;
        let path = self.path.join(WORK_LOCK);
        if let Some(_alone) = Lock::try_exclusive(&path)? {
            // Whatever is here was left by a process that was killed.
            files::remove(&self.area(Area::Scratch))?;
        }
        Lock::shared(&path, "garbage collection")
    }

    /// Waits until no other process works in the root.
    pub fn lock_alone(&self) -> Result<Lock> {
        Lock::exclusive(&self.path.join(WORK_LOCK), "other rocbuild processes")
    }

    fn create(&self) -> Result<()> {
        if self.exists() {
            return Ok(());
        }
        // These are emptied without asking, so they must not be someone else's.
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
