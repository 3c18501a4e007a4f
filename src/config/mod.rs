//! Configuration: flags, a lock file and profiles, merged into one value.

pub mod lock;
pub mod profile;
mod settings;

pub use settings::Settings;

use crate::{
    document::Document,
    event,
    gpu::{GpuChoice, Targets},
    host::rocm::InstalledRocm,
    recipe::Origin,
    toolchain::ToolchainKind,
};
use anyhow::Result;
use lock::LockFile;
use profile::{Profile, Profiles};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// All that the user chose. Another process can work from this alone, and reads no profile or
/// lock file again.
#[derive(Clone, Serialize, Deserialize)]
pub struct Config {
    pub settings: Settings,
    /// The profiles and the lock's choices, with those of `settings` on top.
    pub profile: Profile,
    /// The lock that plans must agree with.
    pub lock: Option<EnforcedLock>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct EnforcedLock {
    /// How errors name it.
    pub label: String,
    pub file: LockFile,
}

impl Config {
    /// From the bottom up: the default profile, the profile of the installed ROCm's release, the
    /// lock, the named profiles, and the settings.
    pub fn merge(
        mut settings: Settings,
        profiles: &Profiles,
        lock: Option<Arc<Document>>,
        rocm: Option<&InstalledRocm>,
    ) -> Result<Self> {
        let mut enforced = None;
        let mut locked_choices = None;
        if let Some(document) = &lock {
            let file = LockFile::parse(document)?;
            locked_choices = Some((file.as_profile(), document));
            let label = document.label.clone();
            enforced = Some(EnforcedLock { label, file });
        }
        let release = rocm.and_then(|rocm| release_profile(profiles, rocm));
        let mut profile = profiles.layer(release, locked_choices, &settings.profiles)?;
        if let Some(gpu) = &settings.gpu {
            profile.gpu = gpu.clone();
        }
        if let Some(toolchain) = settings.toolchain {
            profile.toolchain = toolchain;
        }
        if let Some(rocm) = rocm {
            settings.rocm = Some(rocm.path.clone());
            profile.toolchain = ToolchainKind::Host;
        }
        Ok(Self {
            settings,
            profile,
            lock: enforced,
        })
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

/// Finds the profile that suits an installed ROCm, and says so.
fn release_profile<'a>(profiles: &'a Profiles, rocm: &InstalledRocm) -> Option<&'a str> {
    let release = profiles.for_rocm(&rocm.version);
    let mut note = format!("using ROCm {} in {}", rocm.version, rocm.path.display());
    if let Some(name) = release {
        note += &format!(", with the versions of profile {name}");
    }
    event::note(note);
    release
}
