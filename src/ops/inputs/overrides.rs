//! Reads in what overrides name, and merges those of the lock, the project and the flags.

use super::{local_source, open::Inputs, patch_file, revision};
use crate::{
    config::{
        lock::LockPolicy,
        overrides::{Override, Overrides, with_values},
        project::{MIRROR_FOLDER, MODULES_FOLDER, schema::WrittenOverride},
    },
    diagnostic::{Diagnostic, Kind},
    document::Document,
    plan::{Package, Request},
    recipe::{self, Recipe, schema::System},
    source::{self, Wanted},
    text::{self, address::Address},
};
use anyhow::{Error, Result};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

/// One package's override, and where it was written.
pub struct Stated<'a> {
    pub name: &'a str,
    pub written: &'a WrittenOverride,
    /// Absent for flags.
    pub document: Option<&'a Document>,
    /// Whether it stands at the top level of a project with several environments.
    pub is_shared: bool,
}

impl Stated<'_> {
    /// `key` is as the project file has it.
    pub fn error(&self, key: &str, error: impl Into<Diagnostic>) -> Error {
        let Some(document) = self.document else {
            let flag = match key {
                "patches" => "with-patch".into(),
                "flags" => "with-flag".into(),
                "pin" => "pin".into(),
                other => format!("with-{other}"),
            };
            let mut error = error.into().or_kind(Kind::Plan);
            error.message = format!("--{flag} {}: {}", self.name, error.message);
            return error.into();
        };
        document.error_at(&["override", self.name, key], error)
    }

    pub fn first_key(&self) -> &'static str {
        match self.written {
            WrittenOverride {
                commit: Some(_), ..
            } => "commit",
            WrittenOverride {
                source: Some(_), ..
            } => "source",
            WrittenOverride { patches, .. } if !patches.is_empty() => "patches",
            WrittenOverride { pin: Some(_), .. } => "pin",
            _ => "flags",
        }
    }

    fn read(&self, outputs: &[PathBuf], recipe: Option<&Recipe>) -> Result<Override> {
        let written = self.written;
        let mut changes = Override {
            flags: written.flags.clone(),
            pin: written.pin.clone(),
            ..Override::default()
        };
        if let Some(text) = &written.commit {
            if written.source.is_some() {
                let error = diagnostic!("it is also given a commit").hint("give only one");
                return Err(self.error("source", error));
            }
            let base = self.document.and_then(|it| it.path.as_ref()?.parent());
            let (fork, reference) = revision::parse(text, base.unwrap_or(Path::new(".")))
                .map_err(|error| self.error("commit", error))?;
            changes.fork = fork;
            match recipe::is_commit(&reference) {
                true => changes.commit = Some(reference.to_lowercase()),
                false => changes.reference = Some(reference),
            }
        }
        if let Some(path) = &written.source {
            let (folder, layout) = local_source::locate(path, outputs, recipe)
                .map_err(|error| self.error("source", error))?;
            (changes.source, changes.layout) = (Some(folder), layout);
        }
        for path in &written.patches {
            let patch = patch_file::read(path, recipe);
            changes
                .patches
                .push(patch.map_err(|error| self.error("patches", error))?);
        }
        Ok(changes)
    }

    /// Checks that the override can take effect.
    pub fn check(&self, package: &Package) -> Result<()> {
        if package.external.is_some() {
            let error = diagnostic!("{package} is an external, which is never built")
                .hint("name it among the packages to install, or remove it from [externals]");
            return Err(self.error(self.first_key(), error));
        }
        let stray = with_values(&self.written.flags).find(|flag| !flag[0].starts_with('-'));
        match package.steps.system {
            System::Cmake if let Some(flag) = stray => {
                let error = diagnostic!("CMake would take `{}` for a folder", flag[0])
                    .hint("write a variable as -DNAME=VALUE");
                Err(self.error("flags", error))
            }
            System::Bundle => Err(self.error(
                self.first_key(),
                format!("{package} only groups other packages"),
            )),
            System::Script if !self.written.flags.is_empty() => Err(self.error(
                "flags",
                format!("{package} is built by a script, which takes no flags"),
            )),
            _ => Ok(()),
        }
    }
}

impl Inputs<'_> {
    /// The lock's overrides, except for packages that the project overrides, with `stated` on top.
    pub(super) fn merge_overrides(&self, stated: &[Stated]) -> Result<Overrides> {
        let mut overrides = self
            .config
            .followed_lock()
            .map(|lock| lock.overrides.clone())
            .unwrap_or_default();
        overrides.retain(|name, _| {
            !stated
                .iter()
                .any(|it| it.name == name && it.document.is_some())
        });
        for (name, changes) in &mut overrides {
            // Where the folder is gone, a download cache or a mirror may still have its archive.
            let Some(folder) = changes.source.as_ref().filter(|it| it.path.is_dir()) else {
                continue;
            };
            // An earlier release's lock has no layout, and its digest is of the whole folder.
            if let Some(recipe) = self.recipe(name).filter(|_| changes.layout.is_some()) {
                changes.layout = Some(source::layout_of_folder(&folder.path, &recipe)?);
            }
            local_source::add_digests(changes, self.system(name))?;
        }
        let mut from_lock = BTreeSet::from_iter(overrides.keys().cloned());
        for entry in stated {
            let recipe = self.recipe(entry.name);
            let mut changes = entry.read(&self.output_folders(), recipe.as_deref())?;
            local_source::add_digests(&mut changes, self.system(entry.name))
                .map_err(|error| entry.error("source", error))?;
            if let Some(locked) = self.locked_commit(entry.name, &changes) {
                (changes.commit, changes.layout) = (locked.commit.clone(), locked.layout.clone());
            }
            let merged = overrides.entry(entry.name.to_owned()).or_default();
            if from_lock.remove(entry.name) {
                // A patch with a locked one's name is that patch, edited.
                for old in &mut merged.patches {
                    if let Some(new) = changes.patches.iter().find(|new| new.name == old.name) {
                        old.text = new.text.clone();
                    }
                }
            }
            merged.overlay(changes);
        }
        Ok(overrides)
    }

    /// Absent if it is gone or broken, which the planner reports unless the lock has a copy.
    fn recipe(&self, name: &str) -> Option<Arc<Recipe>> {
        self.state.catalog().ok()?.get(name).ok()
    }

    /// What builds the package, by today's recipe or else by the lock's.
    fn system(&self, name: &str) -> System {
        let locked = || {
            self.config
                .lock
                .as_ref()?
                .file
                .recipes
                .get(name)?
                .build
                .system
        };
        let of_today = self.recipe(name).and_then(|recipe| recipe.build.system);
        of_today.or_else(locked).unwrap_or(System::Bundle)
    }

    /// The lock's override, if it is for the same commit, tag or branch. A tag or branch stays at
    /// its locked commit, until `lock` is run.
    fn locked_commit(&self, name: &str, changes: &Override) -> Option<&Override> {
        let lock = self.config.lock.as_ref();
        let lock = lock.filter(|lock| lock.policy != LockPolicy::Renew)?;
        let identity = |it: &Override| {
            let fork = it
                .fork
                .as_deref()
                .map(|url| text::without_passwords(url).into_owned());
            Some((fork, it.reference.clone().or(it.commit.clone())?))
        };
        let locked = lock.file.overrides.get(name)?;
        (identity(changes).is_some() && identity(changes) == identity(locked)).then_some(locked)
    }

    fn output_folders(&self) -> Vec<PathBuf> {
        let settings = &self.state.settings;
        let locations = settings.caches.iter().chain(&settings.mirrors);
        let mut folders: Vec<_> = locations
            .filter_map(|it| Address::of(it).folder().map(PathBuf::from))
            .collect();
        if self.state.project.is_some() {
            folders.extend([MIRROR_FOLDER, MODULES_FOLDER].map(|name| self.state.in_project(name)));
        }
        folders
    }

    /// Finds the commit that an override names, and the package in that commit. `package` is from a
    /// plan of the request as it stands.
    pub(super) fn look_up(
        &self,
        entry: &Stated,
        package: &Package,
        request: &mut Request,
    ) -> Result<()> {
        // Here a pin has become a commit, unless it is for a branch.
        let planned = &package.overrides;
        let names_commit = entry.written.commit.is_some() || entry.written.pin.is_some();
        let is_locked =
            planned.commit.is_some() && self.locked_commit(entry.name, planned).is_some();
        let recipe = self.recipe(entry.name).or(package.recipe.clone());
        let (Some(recipe), Some(reference)) = (
            recipe,
            planned.commit.as_ref().or(planned.reference.as_ref()),
        ) else {
            return Ok(());
        };
        let changes = request.overrides.entry(entry.name.into()).or_default();
        if !names_commit || changes.layout.is_some() || is_locked && changes.commit.is_some() {
            return Ok(());
        }
        let mut specs = request.packages.iter();
        let is_named = specs.any(|spec| spec.name == entry.name && spec.version.is_some());
        let wanted = Wanted {
            recipe: &recipe,
            version: is_named.then_some(&package.version),
            fork: planned.fork.as_deref(),
            reference,
        };
        let _working = self.state.root()?.begin_work()?;
        let (commit, layout) = source::find_commit(&self.state.fetcher()?.downloads, &wanted)
            .map_err(|error| entry.error(entry.first_key(), error))?;
        (changes.commit, changes.layout) = (Some(commit), layout);
        Ok(())
    }
}
