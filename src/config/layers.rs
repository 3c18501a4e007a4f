//! The order in which the sources of configuration lie over one another.

use super::{
    ActiveLock, Config, Settings, Taken,
    lock::LockFile,
    profile::{Layering, Profile, Profiles, schema::ProfileFile},
    project::Project,
};
use crate::{
    digest::Digest,
    document::{Document, shorthand::List},
    event,
    host::rocm::InstalledRocm,
    recipe::Catalog,
    toolchain::ToolchainKind,
};
use anyhow::Result;
use std::sync::Arc;

pub struct Layers<'a> {
    pub profiles: &'a Profiles,
    pub project: Option<&'a Project>,
}

impl Layers<'_> {
    /// Absent unless the project lists packages.
    pub fn project_digest(&self) -> Result<Option<Digest>> {
        let Some(project) = self.project.filter(|project| project.listing().is_some()) else {
            return Ok(None);
        };
        let mut layering = self.profiles.layering(None)?;
        self.add_project(&mut layering)?;
        Ok(Some(project.digest(&layering.users_texts)))
    }

    /// From the bottom up: the default profile, the profile of the installed ROCm's release, the
    /// lock, the project, the named profiles, and the settings. `catalog` is given unless the lock's recipes count.
    pub fn merge(
        &self,
        mut settings: Settings,
        lock: Option<(ActiveLock, Arc<Document>)>,
        rocm: Option<&InstalledRocm>,
        catalog: Option<&Catalog>,
    ) -> Result<Config> {
        let release = rocm.and_then(|rocm| release_profile(self.profiles, rocm));
        let mut layering = self.profiles.layering(release)?;
        match &lock {
            None => self.add_project(&mut layering)?,
            Some((lock, document)) => {
                let mut choices = lock.file.as_profile();
                if let Some(catalog) = catalog {
                    keep_possible(&mut choices, catalog);
                    if rocm.is_none() && lock.taken == Taken::Choices {
                        release_defaults(&mut choices, &lock.file, &layering.profile);
                    }
                }
                self.add_lock_and_project(&mut layering, lock, choices, document)?;
            }
        }
        for name in &settings.profiles {
            layering.add_named(name)?;
        }
        let mut profile = layering.profile;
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
        Ok(Config {
            settings,
            profile,
            lock: lock.map(|(lock, _)| lock),
            project_digest: self.project_digest()?,
        })
    }

    fn add_project(&self, layering: &mut Layering) -> Result<()> {
        for layer in self.project.iter().flat_map(|project| &project.layers) {
            layering.add(
                &layer.document.label,
                layer.profile.clone(),
                &layer.document,
            )?;
        }
        Ok(())
    }

    fn add_lock_and_project(
        &self,
        layering: &mut Layering,
        lock: &ActiveLock,
        choices: ProfileFile,
        document: &Arc<Document>,
    ) -> Result<()> {
        if lock.taken == Taken::Gaps {
            let targets = ProfileFile {
                gpu: choices.gpu,
                ..ProfileFile::default()
            };
            layering.profile.apply(&lock.label, targets, document)?;
            self.add_project(layering)?;
            let mut versions = choices.versions;
            versions.retain(|name, _| !layering.profile.versions.contains_key(name));
            let open = ProfileFile {
                versions,
                ..ProfileFile::default()
            };
            return layering.profile.apply(&lock.label, open, document);
        }
        let is_of_project = lock.file.project.is_some();
        if is_of_project {
            self.add_project(layering)?;
        }
        // An option that is newer than the lock keeps its default, whatever profiles now say.
        for package in choices.options.keys() {
            layering.profile.options.remove(package);
        }
        if lock.taken == Taken::Everything {
            // Nor does a child recipe follow what they say of its parent.
            layering
                .profile
                .options
                .retain(|_, options| options.values().any(|it| !it.is_built_in));
        }
        layering.profile.apply(&lock.label, choices, document)?;
        if !is_of_project {
            return self.add_project(layering);
        }
        // A later rocbuild may have other built-in profiles, so only the file's own keys win.
        let is_auto = |list: &List<String>| list.iter().any(|word| word.trim() == "auto");
        for layer in self.project.iter().flat_map(|project| &project.layers) {
            let mut own = layer.profile.clone();
            own.gpu.take_if(|list| is_auto(list));
            if self.is_under_inherited(&layer.document) {
                continue;
            }
            layering
                .profile
                .apply(&layer.document.label, own, &layer.document)?;
        }
        Ok(())
    }

    /// Whether this is the top level, and the environment inherits a profile that may undo its keys.
    fn is_under_inherited(&self, document: &Arc<Document>) -> bool {
        let layers = self.project.map(|project| project.layers.as_slice());
        matches!(layers, Some([top, own]) if Arc::ptr_eq(&top.document, document) && !own.profile.inherits.is_empty())
    }
}

/// Drops the choices that today's recipes no longer offer.
fn keep_possible(choices: &mut ProfileFile, catalog: &Catalog) {
    choices.versions.retain(|name, choice| {
        let recipe = catalog.get(name);
        recipe.is_ok_and(|recipe| recipe.versions.contains_key(&choice.upstream))
    });
    for (name, options) in &mut choices.options {
        let recipe = catalog.get(name).ok();
        options.retain(|option, _| {
            recipe
                .as_ref()
                .is_some_and(|it| it.options.contains_key(option))
        });
    }
}

/// A locked version that is only the default stays one, so that it yields to a new GPU or origin.
fn release_defaults(choices: &mut ProfileFile, lock: &LockFile, defaults: &Profile) {
    choices.versions.retain(|name, locked| {
        let Some(default) = defaults.versions.get(name) else {
            return true;
        };
        let default = match lock.origin {
            Some(origin) => default.value.for_origin(origin),
            None => &default.value.upstream,
        };
        *default != locked.upstream
    });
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
