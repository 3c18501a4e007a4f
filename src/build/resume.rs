//! Builds that can go on where they were cut off.
//!
//! Only the build tool's own step is run again, as no other is known to give the same bytes twice.

use super::{
    job::Job,
    systems::{self, BUILD},
};
use crate::{digest::Digest, files, root::Area};
use anyhow::Result;
use fs_err as fs;
use std::path::PathBuf;

/// A work folder that outlives the process.
pub struct Unfinished {
    pub folder: PathBuf,
    /// Make takes a half-written object for a finished one; Ninja does not.
    survives_any_kill: bool,
    /// Stands for all that the build has seen, its paths included.
    identity: Digest,
}

impl Unfinished {
    /// Absent if the package's build cannot be resumed. The caller holds the package's lock.
    pub fn of(job: &Job, build_key: Digest) -> Option<Self> {
        let (package, key) = (job.package(), job.plan.nodes[job.index].key);
        let tool = systems::tool(job.site, package).filter(|_| !job.site.from_scratch)?;
        let name = format!("{}-{}", package.name, key.short());
        let folder = job.store.root.area(Area::Unfinished).join(name);
        let top = job.site.at(&folder, &folder).layout.top;
        let identity = Digest::of_value(&(build_key, top.to_string_lossy(), job.site.isolation));
        Some(Self { folder, survives_any_kill: tool == systems::Tool::Ninja, identity })
    }

    /// Whether there is something to go on from. If not, the folder is left empty.
    pub fn open(&self) -> Result<bool> {
        let marked = fs::read_to_string(self.marker());
        let resumes = marked.is_ok_and(|key| key == self.identity.to_string());
        files::remove(&if resumes { self.marker() } else { self.folder.clone() })?;
        fs::create_dir_all(&self.folder)?;
        Ok(resumes)
    }

    pub fn enter(&self, phase: &str) -> Result<()> {
        match phase == BUILD && self.survives_any_kill {
            true => self.mark(),
            false => files::remove(&self.marker()),
        }
    }

    /// Says that the build tool can be run again here.
    pub fn mark(&self) -> Result<()> {
        Ok(fs::write(self.marker(), self.identity.to_string())?)
    }

    fn marker(&self) -> PathBuf {
        self.folder.join("resume")
    }
}
