//! The order in which the sources of configuration lie over one another.

use super::{
    lock::{Lock, LockFile},
    merged::Config,
    profile::{
        Layering, Profile, Profiles,
        schema::{ProfileFile, VersionChoice},
    },
    project::{Layer, Project},
    settings::Settings,
};
use crate::{
    diagnostic::event,
    digest::Digest,
    document::shorthand::{Entry, List},
    gpu::Target,
    host::rocm::InstalledRocm,
    recipe::Catalog,
    toolchain::ToolchainKind,
};
use anyhow::Result;

pub struct Layers<'a> {
    pub profiles: &'a Profiles,
    pub project: Option<&'a Project>,
    pub catalog: &'a Catalog,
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

    pub fn merge(
        &self,
        mut settings: Settings,
        lock: Option<Lock>,
        rocm: Option<&InstalledRocm>,
    ) -> Result<Config> {
        let release = rocm.and_then(|rocm| release_profile(self.profiles, rocm));
        if let Some(rocm) = rocm {
            settings.rocm = Some(rocm.path.clone());
        }
        let with = |lock| self.profile(&settings, lock, release);
        Ok(Config {
            profile: with(lock.as_ref())?,
            unlocked: lock.as_ref().map(|_| with(None)).transpose()?,
            project_digest: self.project_digest()?,
            settings,
            lock,
        })
    }

    /// From the bottom up: the default profile, the profile of the installed ROCm's release, the
    /// lock, the project, the named profiles, and the settings.
    fn profile(
        &self,
        settings: &Settings,
        lock: Option<&Lock>,
        release: Option<&str>,
    ) -> Result<Profile> {
        let mut layering = self.profiles.layering(release)?;
        match lock {
            None => self.add_project(&mut layering)?,
            Some(lock) if lock.is_followed => self.follow(&mut layering, lock)?,
            Some(lock) => self.fill_gaps(&mut layering, lock)?,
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
        if settings.rocm.is_some() {
            profile.toolchain = ToolchainKind::Host;
        }
        Ok(profile)
    }

    fn project_layers(&self) -> &[Layer] {
        self.project.map_or(&[], |project| &project.layers)
    }

    fn add_project(&self, layering: &mut Layering) -> Result<()> {
        for Layer {
            document, profile, ..
        } in self.project_layers()
        {
            layering.add(&document.label, profile.clone(), document)?;
        }
        Ok(())
    }

    /// A superseded lock keeps only what the project leaves open: the GPU targets, and the versions
    /// that no profile states.
    fn fill_gaps(&self, layering: &mut Layering, lock: &Lock) -> Result<()> {
        let mut choices = choices_of(&lock.file);
        self.keep_offered(&mut choices);
        let targets = ProfileFile {
            gpu: choices.gpu,
            fallback_gpu: choices.fallback_gpu,
            ..ProfileFile::default()
        };
        layering
            .profile
            .apply(&lock.label, targets, &lock.document)?;
        self.add_project(layering)?;
        let mut versions = choices.versions;
        versions.retain(|name, _| !layering.profile.versions.contains_key(name));
        let open = ProfileFile {
            versions,
            ..ProfileFile::default()
        };
        layering.profile.apply(&lock.label, open, &lock.document)
    }

    fn follow(&self, layering: &mut Layering, lock: &Lock) -> Result<()> {
        let mut choices = choices_of(&lock.file);
        if !lock.is_binding() {
            self.keep_offered(&mut choices);
        }
        let is_of_project = lock.file.project.is_some();
        if is_of_project {
            self.add_project(layering)?;
        }
        let profile = &mut layering.profile;
        if lock.is_binding() {
            // An option that is newer than the lock keeps its default, whatever profiles now say of the
            // package. The same goes for what a built-in profile says of the package's parent recipe.
            profile.options.retain(|package, options| {
                let is_users = options.values().any(|option| !option.is_built_in);
                is_users && !choices.versions.contains_key(package)
            });
            // The lock states all of these, so one that it lacks must not show through.
            profile.replace.clear();
            let is_locked = |name: &String| lock.file.packages.contains_key(name);
            profile.externals.retain(|name, _| !is_locked(name));
        }
        profile.apply(&lock.label, choices, &lock.document)?;
        match is_of_project {
            true => self.add_projects_own_keys(&mut layering.profile),
            false => self.add_project(layering),
        }
    }

    /// The keys in the project's file win over its lock. The profiles that the file inherits do
    /// not, since a later rocbuild may have other built-in ones.
    fn add_projects_own_keys(&self, merged: &mut Profile) -> Result<()> {
        let layers = match self.project_layers() {
            // What the environment inherits may have undone keys of the top level.
            [_, own] if !own.profile.inherits.is_empty() => std::slice::from_ref(own),
            all => all,
        };
        for Layer {
            document, profile, ..
        } in layers
        {
            let mut own = profile.clone();
            own.gpu
                .take_if(|list| list.iter().any(|word| word.trim() == "auto"));
            merged.apply(&document.label, own, document)?;
        }
        Ok(())
    }

    /// Drops the versions and options that today's recipes no longer offer.
    fn keep_offered(&self, choices: &mut ProfileFile) {
        choices.versions.retain(|name, choice| {
            let recipe = self.catalog.get(name);
            recipe.is_ok_and(|recipe| recipe.versions.contains_key(&choice.upstream))
        });
        for (name, options) in &mut choices.options {
            let recipe = self.catalog.get(name).ok();
            options.retain(|option, _| {
                recipe
                    .as_ref()
                    .is_some_and(|it| it.options.contains_key(option))
            });
        }
    }
}

/// A lock's choices, as a layer.
fn choices_of(lock: &LockFile) -> ProfileFile {
    let targets = Vec::from_iter(lock.gpu_targets.iter().map(Target::to_string));
    let mut choices = ProfileFile {
        toolchain: Some(lock.toolchain.kind),
        max_glibcxx: lock.max_glibcxx.clone(),
        replace: lock.replace.clone(),
        externals: lock.externals.clone(),
        ..ProfileFile::default()
    };
    if lock.gpu_is_fallback && !targets.is_empty() {
        // Nobody chose these targets, so a machine that has GPUs goes by its own.
        choices.gpu = Some(List(vec!["auto".into()]));
        choices.fallback_gpu = Some(List(lock.gpu_targets.clone()));
    } else if !targets.is_empty() {
        choices.gpu = Some(List(targets));
    }
    for (name, locked) in &lock.packages {
        let version = VersionChoice::same(&locked.version);
        choices.versions.insert(name.clone(), Entry(version));
        choices.options.insert(name.clone(), locked.options.clone());
        if let Some(commit) = &locked.pin {
            choices.pins.insert(name.clone(), commit.clone());
        }
    }
    choices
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
