//! Configuration: flags, the project file, a lock file and profiles, merged into one value.

mod layers;
pub mod lock;
pub mod overrides;
pub mod profile;
pub mod project;
mod settings;

pub use layers::Layers;
pub use settings::Settings;

use crate::{
    digest::Digest,
    gpu::{GpuChoice, Targets},
    recipe::Origin,
};
use lock::LockFile;
use profile::Profile;
use serde::{Deserialize, Serialize};

/// All that the user chose. Another process can work from this alone, and reads no project, profile
/// or lock file again.
#[derive(Clone, Serialize, Deserialize)]
pub struct Config {
    pub settings: Settings,
    /// The choices of the profiles, the lock and the project, with those of `settings` on top.
    pub profile: Profile,
    pub lock: Option<ActiveLock>,
    /// What a lock of the project's packages records, to notice when the project changes.
    pub project_digest: Option<Digest>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ActiveLock {
    /// How errors name it.
    pub label: String,
    pub file: LockFile,
    pub taken: Taken,
    /// Whether a plan that differs from it is an error.
    pub is_enforced: bool,
    /// Whether `lock` is about to replace it.
    pub is_renewed: bool,
}

/// How much of a lock is followed.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Taken {
    Everything,
    /// It is being renewed, with today's recipes.
    Choices,
    /// The project has changed, or is being locked again. Only what it leaves open stays: the GPU
    /// targets, the origin, and the versions that no profile states.
    Gaps,
}

impl Config {
    /// The lock, if its choices are followed.
    pub fn followed_lock(&self) -> Option<&LockFile> {
        let lock = self.lock.as_ref()?;
        (lock.taken != Taken::Gaps).then_some(&lock.file)
    }

    /// The origin of sources, if a flag or the lock states it.
    pub fn stated_origin(&self) -> Option<Origin> {
        let locked = self.lock.as_ref().and_then(|lock| lock.file.origin);
        self.settings.sources.or(locked)
    }

    /// The same for these GPU targets. With none, it is unchanged.
    pub fn for_targets(&self, targets: &Targets) -> Self {
        let mut config = self.clone();
        if !targets.is_empty() {
            config.profile.gpu = GpuChoice::Named(targets.clone());
        }
        config
    }
}
