//! All that a plan depends on, apart from the request.

use crate::{
    config::{Config, profile::Profiles},
    digest::Digest,
    host::{gpu::Detection, rocm::InstalledRocm},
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
    pub headers: Option<Digest>,
}
