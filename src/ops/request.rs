//! Completes what the command line asks for, from the project and the lock, and reads in all that
//! its overrides name.

use super::context::Context;
use crate::{
    config::{
        overrides::{Folder, Override, Overrides, PatchFile},
        project::{FILE_NAME, MIRROR_FOLDER, MODULES_FOLDER, schema::WrittenOverride},
    },
    diagnostic::{Diagnostic, Kind},
    document::Document,
    event, files,
    plan::{Package, Plan, Request, package::Location, request::Spec},
    recipe::{self, schema::System},
    source::{self, folder},
    suggest,
};
use anyhow::{Error, Result, bail, ensure};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

const MAX_PATCH_MEBIBYTES: u64 = 16;

/// One package's override, and where it was written.
struct Stated<'a> {
    name: &'a str,
    written: &'a WrittenOverride,
    /// Absent for flags.
    document: Option<&'a Document>,
}

impl Stated<'_> {
    /// `key` is as the project file has it.
    fn error(&self, key: &str, error: impl Into<Diagnostic>) -> Error {
        let Some(document) = self.document else {
            let flag = match key {
                "patches" => "patch",
                "flags" => "flag",
                other => other,
            };
            let mut error = error.into().or_kind(Kind::Plan);
            error.message = format!("--with-{flag} {}: {}", self.name, error.message);
            return error.into();
        };
        document.error_at(&["override", self.name, key], error)
    }

    fn first_key(&self) -> &'static str {
        match self.written {
            WrittenOverride {
                commit: Some(_), ..
            } => "commit",
            WrittenOverride {
                source: Some(_), ..
            } => "source",
            WrittenOverride { patches, .. } if !patches.is_empty() => "patches",
            _ => "flags",
        }
    }

    fn read(&self, outputs: &[PathBuf]) -> Result<Override> {
        let written = self.written;
        let mut changes = Override {
            flags: written.flags.clone(),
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

impl Context {
    /// `flags` are the command line's overrides.
    pub fn complete(
        &self,
        mut request: Request,
        flags: &BTreeMap<String, WrittenOverride>,
    ) -> Result<Request> {
        let is_whole_project = request.packages.is_empty();
        if let Some(project) = &self.project
            && (is_whole_project || (self.settings().locked && self.config.lock.is_none()))
        {
            project.ensure_chosen()?;
        }
        if let Some(project) = self.project.as_ref().filter(|it| it.needs_choice()) {
            let note = diagnostic!(
                "only the top level of {} applies, and none of its environments",
                project.label
            );
            event::note(note.hint("choose one with --env NAME"));
        }
        if is_whole_project {
            request.packages = self.listed_packages()?;
        }
        let mut stated = Vec::new();
        for layer in self.project.iter().flat_map(|project| &project.layers) {
            let document = Some(&*layer.document);
            stated.extend(layer.overrides.iter().map(|(name, written)| Stated {
                name,
                written,
                document,
            }));
        }
        stated.extend(flags.iter().map(|(name, written)| Stated {
            name,
            written,
            document: None,
        }));

        request.overrides = self.merge_overrides(&stated)?;
        if stated.is_empty() {
            return Ok(request);
        }
        let draft = self.draft_plan(&request)?;
        // The last one to name a commit is the one that an error should point at.
        for entry in stated.iter().rev() {
            match draft.find(entry.name) {
                Some(id) => self.settle(entry, draft.package(id), &mut request.overrides)?,
                // A command about other packages need not hold all that the project changes.
                None if entry.document.is_some()
                    && !is_whole_project
                    && self.catalog()?.has(entry.name) => {}
                None if self.is_shared(entry) && self.catalog()?.has(entry.name) => {
                    let environment = self.environment_name().unwrap_or_default();
                    event::note(format!(
                        "the override of {} has no effect in {environment}, which lacks it",
                        entry.name
                    ));
                }
                None => return Err(entry.error(entry.first_key(), not_in_plan(entry.name, &draft))),
            }
        }
        Ok(request)
    }

    /// Whether it stands at the top level of a project with several environments.
    fn is_shared(&self, entry: &Stated) -> bool {
        self.project
            .as_ref()
            .zip(entry.document)
            .is_some_and(|(project, document)| {
                project.environments.len() > 1
                    && std::ptr::eq(document, &*project.layers[0].document)
            })
    }

    /// The project's packages, or else the lock's.
    fn listed_packages(&self) -> Result<Vec<Spec>> {
        if let Some(layer) = self.project.as_ref().and_then(|project| project.listing()) {
            let catalog = self.catalog()?;
            let specs = layer.packages.clone().unwrap_or_default();
            let locked = self.config.followed_lock();
            for (index, Spec { name, version }) in specs.iter().enumerate() {
                let at_entry = |error| {
                    layer
                        .document
                        .error_at(&["packages", &index.to_string()], error)
                };
                if self.config.profile.externals.contains_key(name)
                    || locked.is_some_and(|it| it.recipes.contains_key(name))
                {
                    continue;
                }
                if !catalog.has(name) {
                    return Err(at_entry(catalog.unknown(name)));
                }
                let recipe = catalog.get(name)?;
                if let Some(version) = version.as_ref().filter(|it| recipe.matching(it).is_none()) {
                    return Err(at_entry(recipe.no_version(version)));
                }
            }
            // Their versions are among the file's choices, which an environment or a flag may change.
            return Ok(specs
                .into_iter()
                .map(|spec| Spec {
                    version: None,
                    ..spec
                })
                .collect());
        }
        let Some(lock) = self.config.followed_lock() else {
            bail!(
                diagnostic!("no package is named")
                    .kind(Kind::Usage)
                    .hint(format!(
                        "name one, such as rccl, or list `packages` in a {FILE_NAME}"
                    ))
            );
        };
        Ok(Request::for_names(&lock.requested).packages)
    }

    /// The lock's, except for packages that the project overrides; then the flags' on top.
    fn merge_overrides(&self, stated: &[Stated]) -> Result<Overrides> {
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
        let lock = self.config.lock.as_ref().filter(|lock| !lock.is_renewed)?;
        let locked = lock.file.overrides.get(name)?;
        locked
            .commit
            .clone()
            .filter(|_| reference.is_some() && locked.reference == *reference)
    }

    fn output_folders(&self) -> Vec<PathBuf> {
        let settings = self.settings();
        let locations = settings.caches.iter().chain(&settings.mirrors);
        let mut folders: Vec<_> = locations
            .filter(|it| !it.contains("://"))
            .map(PathBuf::from)
            .collect();
        if self.project.is_some() {
            folders.extend([MIRROR_FOLDER, MODULES_FOLDER].map(|name| self.in_project(name)));
        }
        folders
    }

    /// Checks that an override can take effect, and looks its commit up.
    fn settle(&self, entry: &Stated, package: &Package, overrides: &mut Overrides) -> Result<()> {
        entry.check(package)?;
        if entry.written.commit.is_some()
            && let Some(changes) = overrides.get_mut(entry.name)
            && changes.commit.is_none()
            && let Some(Location::Branch { url, branch }) =
                package.sources.first().map(|it| &it.location)
        {
            let commit = source::resolve_commit(url, branch, self.settings().offline);
            changes.commit = Some(commit.map_err(|error| entry.error("commit", error))?);
        }
        Ok(())
    }
}

fn not_in_plan(name: &str, plan: &Plan) -> Diagnostic {
    let planned = plan.packages().map(|package| &package.name);
    diagnostic!("{name} is not in this plan").hint(suggest::did_you_mean(
        name,
        planned,
        "`rocbuild graph` shows what is",
    ))
}
