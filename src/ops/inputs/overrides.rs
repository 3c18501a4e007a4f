//! Reads in what overrides name, and merges those of the lock, the project and the flags.

use super::open::Inputs;
use crate::{
    config::{
        lock::LockPolicy,
        overrides::{Folder, Override, Overrides, PatchFile},
        project::{MIRROR_FOLDER, MODULES_FOLDER, schema::WrittenOverride},
    },
    diagnostic::{Diagnostic, Kind},
    document::Document,
    files,
    plan::{Package, package::Location},
    recipe::{self, schema::System},
    source::{self, folder},
    text::address::Address,
};
use anyhow::{Error, Result, ensure};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

const MAX_PATCH_MEBIBYTES: u64 = 16;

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

    fn read(&self, outputs: &[PathBuf]) -> Result<Override> {
        let written = self.written;
        let mut changes = Override {
            flags: written.flags.clone(),
            pin: written.pin.clone(),
            ..Override::default()
        };
        match written.commit.as_deref().map(str::trim) {
            Some(_) if written.source.is_some() => {
                return Err(self.error(
                    "source",
                    diagnostic!("it is also given a commit").hint("give only one"),
                ));
            }
            Some(commit) if recipe::is_commit(commit) => {
                changes.commit = Some(commit.to_lowercase())
            }
            reference => changes.reference = reference.map(String::from),
        }
        if let Some(path) = &written.source {
            changes.source =
                Some(read_folder(path, outputs).map_err(|error| self.error("source", error))?);
        }
        for path in &written.patches {
            changes
                .patches
                .push(read_patch(path).map_err(|error| self.error("patches", error))?);
        }
        Ok(changes)
    }

    fn check(&self, package: &Package) -> Result<()> {
        if package.external.is_some() {
            let error = diagnostic!("{package} is an external, which is never built")
                .hint("name it among the packages to install, or remove it from [externals]");
            return Err(self.error(self.first_key(), error));
        }
        match package.steps.system {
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

/// `outputs` are the folders that rocbuild writes to, which may lie inside it.
fn read_folder(path: &Path, outputs: &[PathBuf]) -> Result<Folder> {
    ensure!(path.is_dir(), "there is no folder {}", path.display());
    let absolute = |path: &Path| std::path::absolute(path).map(|path| files::normalize(&path));
    let path = absolute(path)?;
    let mut excluded = BTreeSet::new();
    for output in outputs {
        excluded.extend(
            absolute(output)?
                .strip_prefix(&path)
                .ok()
                .map(PathBuf::from),
        );
    }
    let excluded = Vec::from_iter(excluded);
    Ok(Folder {
        sha256: folder::digest(&path, &excluded)?,
        path,
        excluded,
    })
}

fn read_patch(path: &Path) -> Result<PatchFile> {
    ensure!(path.exists(), "there is no patch {}", path.display());
    ensure!(
        fs_err::metadata(path)?.len() <= MAX_PATCH_MEBIBYTES << 20,
        "{} is larger than the limit of {MAX_PATCH_MEBIBYTES} MiB",
        path.display()
    );
    Ok(PatchFile {
        name: files::name_of(path),
        text: fs_err::read(path)?,
    })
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
        for folder in overrides
            .values_mut()
            .filter_map(|changes| changes.source.as_mut())
        {
            // Where the folder is gone, a download cache or a mirror may still have its archive.
            if folder.path.is_dir() {
                let outputs: Vec<_> = folder
                    .excluded
                    .iter()
                    .map(|path| folder.path.join(path))
                    .collect();
                *folder = read_folder(&folder.path, &outputs)?;
            }
        }
        let mut from_lock = BTreeSet::from_iter(overrides.keys().cloned());
        for entry in stated {
            let mut changes = entry.read(&self.output_folders())?;
            changes.commit = changes
                .commit
                .or(self.locked_commit(entry.name, &changes.reference));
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

    /// A tag or branch stays at its locked commit, until `lock` is run.
    fn locked_commit(&self, name: &str, reference: &Option<String>) -> Option<String> {
        let lock = self
            .config
            .lock
            .as_ref()
            .filter(|lock| lock.policy != LockPolicy::Renew)?;
        let locked = lock.file.overrides.get(name)?;
        locked
            .commit
            .clone()
            .filter(|_| reference.is_some() && locked.reference == *reference)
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

    /// Checks that an override can take effect, and looks its commit up.
    pub(super) fn check_and_look_up(
        &self,
        entry: &Stated,
        package: &Package,
        overrides: &mut Overrides,
    ) -> Result<()> {
        entry.check(package)?;
        if entry.written.commit.is_some()
            && let Some(changes) = overrides.get_mut(entry.name)
            && changes.commit.is_none()
            && let Some(Location::Branch { url, branch }) =
                package.sources.first().map(|it| &it.location)
        {
            let commit = source::resolve_commit(url, branch, self.state.settings.offline);
            changes.commit = Some(commit.map_err(|error| entry.error("commit", error))?);
        }
        Ok(())
    }
}
