//! Builds that can go on where they were cut off.
//!
//! Only Ninja's step is run again. Make takes a half-written object for a finished one, and no
//! other step is known to give the same bytes twice.

use crate::{
    build_system::Runner,
    builder::{
        steps::{phase::Phase, systems},
        unit::Unit,
    },
    digest::{Digest, key::BuildKey},
    files,
    root::{Area, Root},
};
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
        let user = rustix::process::geteuid().as_raw();
        let folder = claim(
            unit.store.root,
            &format!("{}-{}-{user}-", package.name, unit.key().short()),
        );
        let top = unit.setup.at(&folder, &folder).layout.top;
        let identity = Digest::of_value(&(build_key, top.to_string_lossy(), unit.setup.isolation));
        Some(Self { folder, identity })
    }

    /// Whether there is something to go on from. If not, the folder is left empty.
    pub fn open(&self) -> Result<bool> {
        let marked = fs::read_to_string(self.marker());
        let resumes = marked.is_ok_and(|mark| self.is_resumable(&mark));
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
            Phase::Build => Ok(fs::write(self.marker(), self.mark())?),
            _ => files::remove(&self.marker()),
        }
    }

    fn mark(&self) -> String {
        format!("{} {} {}", self.identity, files::host_name(), boot_id())
    }

    /// Nothing of a build is synced, so after a power cut Ninja may take an empty object for a whole one.
    fn is_resumable(&self, mark: &str) -> bool {
        let [identity, host, boot] = mark.split(' ').collect::<Vec<_>>()[..] else {
            return false;
        };
        identity == self.identity.to_string() && (host != files::host_name() || boot == boot_id())
    }

    fn marker(&self) -> PathBuf {
        self.folder.join("resume")
    }
}

/// Each host has its own work folder, since locks may not hold across nodes. This host takes over
/// the folder of a host that has stopped working, as when Slurm moves a job.
fn claim(root: &Root, start: &str) -> PathBuf {
    let area = root.area(Area::Unfinished);
    let own = area.join(format!("{start}{}", files::host_name()));
    if own.exists() {
        return own;
    }
    for other in files::children(&area).unwrap_or_default() {
        if let Some(host) = files::name_of(&other).strip_prefix(start)
            && !root.other_hosts().contains(host)
            && std::fs::rename(&other, &own).is_ok()
        {
            break;
        }
    }
    own
}

fn boot_id() -> String {
    let text = std::fs::read_to_string("/proc/sys/kernel/random/boot_id");
    text.unwrap_or_default().trim().to_owned()
}
