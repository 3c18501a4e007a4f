//! All that a plan depends on, apart from the request.

use crate::{
    config::{
        Config,
        lock::{Lock, LockedToolchain},
        profile::Profiles,
    },
    digest::Digest,
    gpu::{GpuChoice, Target},
    host::{
        gpu::{Detection, set_aside_integrated},
        rocm::InstalledRocm,
    },
    recipe::{Catalog, Origin},
    toolchain::Toolchain,
};
use std::collections::BTreeMap;

#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub catalog: &'a Catalog,
    /// Only for hints that name another profile.
    pub profiles: &'a Profiles,
    pub config: &'a Config,
    pub toolchain: &'a Toolchain,
    pub host: &'a HostFacts,
    /// The lock whose recipes replace those that have changed.
    pub lock: Option<&'a Lock>,
    /// Whether the plan only tries out a hint, so that its own errors need none.
    pub is_trial: bool,
}

impl Planner<'_> {
    pub fn locked_toolchain(&self) -> LockedToolchain {
        LockedToolchain {
            kind: self.toolchain.kind(),
            fingerprint: self.host.toolchain_fingerprint,
        }
    }

    /// The GPU targets that were named or found, for versions to be chosen by.
    pub fn wanted_targets(&self) -> Vec<Target> {
        let profile = &self.config.profile;
        let (_, found) = set_aside_integrated(&self.host.detection.gpus);
        match &profile.gpu {
            GpuChoice::Named(targets) => targets.iter().cloned().collect(),
            GpuChoice::Auto if found.is_empty() => profile.fallback_gpu.iter().cloned().collect(),
            GpuChoice::Auto => found.iter().map(|gpu| gpu.target.clone()).collect(),
        }
    }

    /// Whether a recipe, an external or the lock describes the package.
    pub fn knows(&self, name: &str) -> bool {
        self.catalog.has(name)
            || self.config.profile.externals.contains_key(name)
            || self
                .lock
                .is_some_and(|lock| lock.file.recipes.contains_key(name))
    }
}

/// What was found out about the machine before planning.
#[derive(Clone)]
pub struct HostFacts {
    /// Empty unless the configuration leaves the targets to the machine.
    pub detection: Detection,
    pub is_slurm_login_node: bool,
    pub toolchain_fingerprint: Digest,
    pub rocm: Option<InstalledRocm>,
    /// A fingerprint of each declared external's files. One whose folder is missing has none.
    pub externals: BTreeMap<String, Fingerprints>,
    /// Where sources with two origins come from.
    pub origin: Origin,
}

#[derive(Clone, Copy)]
pub struct Fingerprints {
    pub programs_and_libraries: Digest,
    pub other_files: Option<Digest>,
}
