//! All that the user chose.

use super::{
    lock::{Lock, LockFile},
    profile::{Chosen, Profile},
    settings::Settings,
};
use crate::{
    diagnostic::{Suggested, rocbuild},
    digest::Digest,
    gpu::{GpuChoice, Targets},
    recipe::Origin,
};
use serde::{Deserialize, Serialize};

/// Another process can work from this alone, and reads no project, profile or lock file again.
#[derive(Clone, Serialize, Deserialize)]
pub struct Config {
    pub settings: Settings,
    /// The choices of the profiles, the lock and the project, with those of `settings` on top.
    pub profile: Profile,
    pub lock: Option<Lock>,
    /// If there is a lock, what `profile` would be without it.
    pub unlocked: Option<Profile>,
    /// What a lock of the project's packages records, to notice when the project changes.
    pub project_digest: Option<Digest>,
}

impl Config {
    /// The lock, unless a project's file supersedes it.
    pub fn followed_lock(&self) -> Option<&LockFile> {
        let lock = self.lock.as_ref()?;
        lock.is_followed.then_some(&lock.file)
    }

    /// The lock, if it is what made this choice.
    pub fn lock_behind<T>(&self, chosen: &Chosen<T>) -> Option<&Lock> {
        self.lock.as_ref().filter(|it| it.label == chosen.profile)
    }

    pub fn profile_without_lock(&self) -> &Profile {
        self.unlocked.as_ref().unwrap_or(&self.profile)
    }

    /// The origin of sources, if a flag or the lock states it.
    pub fn stated_origin(&self) -> Option<Origin> {
        let locked = self.lock.as_ref().and_then(|lock| lock.file.origin);
        self.settings.sources.or(locked)
    }

    /// The same configuration for these GPU targets. With none, it is unchanged.
    pub fn for_targets(&self, targets: &Targets) -> Self {
        let mut config = self.clone();
        if !targets.is_empty() {
            for profile in [&mut config.profile]
                .into_iter()
                .chain(&mut config.unlocked)
            {
                profile.gpu = GpuChoice::Named(targets.clone());
            }
        }
        config
    }

    /// A command for the same environment of the project, which this run may not have named.
    pub fn command(&self, verb: &'static str) -> Suggested {
        match &self.settings.environment {
            Some(name) => rocbuild(verb).flag("env", name),
            None => rocbuild(verb),
        }
    }
}
