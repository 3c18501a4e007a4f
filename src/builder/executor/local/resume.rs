//! Builds that can go on where they were cut off.
//!
//! Only Ninja's step is run again. Make takes a half-written object for a finished one, and no
//! other step is known to give the same bytes twice.

use crate::build_system::Runner;
use crate::builder::steps::phase::Phase;
use crate::builder::{steps::systems, unit::Unit};
use crate::{digest::Digest, files, key::BuildKey, root::Area};
use anyhow::Result;
use fs_err as fs;
use std::path::PathBuf;

/// A work folder that outlives the process.
pub struct Unfinished {
    pub folder: PathBuf,
    /// Stands for all that the build has seen, its paths included.
    identity: Digest,
}

impl Unfinished {
    /// Absent if the package's build cannot be resumed. The caller holds the package's lock.
    pub fn of(unit: &Unit, build_key: BuildKey) -> Option<Self> {
        let package = unit.package();
        if unit.setup.from_scratch || systems::runner(unit.setup, package) != Some(Runner::Ninja) {
            return None;
        }
        let name = format!("{}-{}", package.name, unit.key().short());
        let folder = unit.store.root.area(Area::Unfinished).join(name);
        let top = unit.setup.at(&folder, &folder).layout.top;
        let identity = Digest::of_value(&(build_key, top.to_string_lossy(), unit.setup.isolation));
        Some(Self { folder, identity })
    }

    /// Whether there is something to go on from. If not, the folder is left empty.
    pub fn open(&self) -> Result<bool> {
        let marked = fs::read_to_string(self.marker());
        let resumes = marked.is_ok_and(|key| key == self.identity.to_string());
        if resumes {
            files::remove(&self.marker())?;
        } else {
            files::remove(&self.folder)?;
        }
        fs::create_dir_all(&self.folder)?;
        Ok(resumes)
    }

    /// Marks the folder as resumable during the build phase, and only then.
    pub fn enter(&self, phase: Phase) -> Result<()> {
        match phase {
            Phase::Build => Ok(fs::write(self.marker(), self.identity.to_string())?),
            _ => files::remove(&self.marker()),
        }
    }

    fn marker(&self) -> PathBuf {
        self.folder.join("resume")
    }
}
