//! What every operation works with: the configuration, and the things that it names.

use crate::{
    builder::Builder,
    cache::{Caches, keys},
    config::{
        ActiveLock, Config, Layers, Settings, Taken, lock::LockFile, profile::Profiles,
        project::Project,
    },
    diagnostic,
    document::Document,
    environment::Environment,
    event,
    host::{Machine, rocm::InstalledRocm},
    once::get_or_open,
    recipe::Catalog,
    root::Root,
    source::Fetcher,
    store::Store,
    text::shell_word,
    toolchain::{Toolchain, ToolchainKind},
};
use anyhow::{Result, ensure};
use std::{
    cell::OnceCell,
    path::{Path, PathBuf},
    sync::Arc,
};

pub struct Context {
    pub machine: Machine,
    pub config: Config,
    pub profiles: Profiles,
    pub toolchain: Toolchain,
    pub rocm: Option<InstalledRocm>,
    pub project: Option<Project>,
    /// The command line's own layer.
    pub flags: Settings,
    // These are opened on first use: some verbs work with no root, and `new` makes its --recipes.
    root: OnceCell<Root>,
    catalog: OnceCell<Catalog>,
}

/// Which lock a context has, and how much of it is followed.
pub enum LockUse {
    /// That of `--locked`, or else the project's.
    Usual,
    /// The lock file, if there is one, for `lock` to start from.
    Renewal,
    /// None, for `lock` to start afresh.
    Without,
    /// This one, to the letter. The project's choices play no part.
    Given(Arc<Document>),
}

impl Context {
    pub fn new(flags: Settings) -> Result<Self> {
        Self::open(flags, LockUse::Usual)
    }

    pub fn open(flags: Settings, lock_use: LockUse) -> Result<Self> {
        let machine = Machine::current();
        let project = Project::find(&flags, &machine)?;
        let of_project = project.as_ref().map(Project::settings).unwrap_or_default();
        let mut settings = of_project.overlay(flags.clone());
        let profiles = Profiles::new(&settings.profile_folders, &settings.recipe_folders)?;
        let mut layers = Layers {
            profiles: &profiles,
            project: project.as_ref(),
        };
        if let LockUse::Given(_) = lock_use {
            layers.project = None;
            settings.sources = None;
            settings.rocm = flags.rocm.clone();
        }
        let lock = active_lock(&settings, &layers, lock_use)?;
        if let Some((lock, _)) = &lock
            && lock.taken != Taken::Gaps
        {
            settings.rocm = settings.rocm.or(lock.file.rocm.clone());
            settings.allow_untested_gpu |= lock.file.allow_untested_gpu;
        }
        let catalog = OnceCell::new();
        let rocm = installed_rocm(&settings, &machine, &catalog)?;
        let mut todays_recipes = None;
        if lock
            .as_ref()
            .is_some_and(|(lock, _)| lock.taken != Taken::Everything)
        {
            todays_recipes = Some(open_catalog(&catalog, &settings)?);
        }
        let config = layers.merge(settings, lock, rocm.as_ref(), todays_recipes)?;
        Ok(Self {
            toolchain: Toolchain::new(config.profile.toolchain, &machine),
            machine,
            config,
            profiles,
            rocm,
            project,
            flags,
            root: OnceCell::new(),
            catalog,
        })
    }

    /// A context for each of the project's environments, if it has several and none was chosen.
    pub fn for_each_environment(&self) -> Result<Vec<Self>> {
        let Some(project) = self.project.as_ref().filter(|it| it.needs_choice()) else {
            return Ok(Vec::new());
        };
        if self.flags.lock_file.is_some() {
            project.ensure_chosen()?;
        }
        let mut contexts: Vec<Self> = Vec::new();
        for name in &project.environments {
            let context = Self::new(Settings {
                environment: Some(name.clone()),
                ..self.flags.clone()
            })?;
            let prefix = &context.settings().prefix;
            if let Some(other) = contexts
                .iter()
                .find(|other| other.settings().prefix == *prefix)
            {
                let other = other.environment_name().unwrap_or_default();
                let error = diagnostic!("{name} and {other} have the same prefix")
                    .hint("give each its own");
                return Err(project.layers[0]
                    .document
                    .error_at(&["environments", name, "prefix"], error));
            }
            contexts.push(context);
        }
        Ok(contexts)
    }

    /// The name of the project's environment that is in use.
    pub fn environment_name(&self) -> Option<&str> {
        self.project.as_ref()?.environment.as_deref()
    }

    pub fn lock_path(&self) -> PathBuf {
        lock_path(self.settings(), self.project.as_ref())
    }

    /// The command that renews this context's lock.
    pub fn renewal_command(&self) -> String {
        let mut command = "rocbuild lock".to_owned();
        for (flag, path) in [
            ("project", &self.settings().project),
            ("lock-file", &self.settings().lock_file),
        ] {
            if let Some(path) = path {
                command += &format!(" --{flag} {}", shell_word(path));
            }
        }
        for (flag, folders) in [
            ("recipes", &self.flags.recipe_folders),
            ("profiles", &self.flags.profile_folders),
        ] {
            command.extend(
                folders
                    .iter()
                    .map(|folder| format!(" --{flag} {}", shell_word(folder))),
            );
        }
        if let Some(name) = self.environment_name() {
            command += &format!(" --env {name}");
        }
        command
    }

    /// `path` in the project's folder, or else in the current one.
    pub fn in_project(&self, path: &str) -> PathBuf {
        match &self.project {
            Some(project) => project.folder.join(path),
            None => path.into(),
        }
    }

    /// A context for a configuration that has been merged already.
    pub fn from_config(config: Config) -> Result<Self> {
        let machine = Machine::current();
        let catalog = OnceCell::new();
        Ok(Self {
            rocm: installed_rocm(&config.settings, &machine, &catalog)?,
            profiles: Profiles::new(
                &config.settings.profile_folders,
                &config.settings.recipe_folders,
            )?,
            toolchain: Toolchain::new(config.profile.toolchain, &machine),
            machine,
            project: None,
            flags: config.settings.clone(),
            config,
            root: OnceCell::new(),
            catalog,
        })
    }

    pub fn settings(&self) -> &Settings {
        &self.config.settings
    }

    pub fn root(&self) -> Result<&Root> {
        get_or_open(&self.root, || {
            let mut root = match &self.settings().root {
                Some(path) => Root::open(path)?,
                None => Root::open(&self.machine.default_root()?)?,
            };
            if let Some(isolation) = self.settings().isolation {
                root.least_isolation = isolation;
            }
            let trusted = keys::trusted(self.settings())?;
            root.trusted_keys = trusted.iter().map(|key| key.to_base64()).collect();
            Ok(root)
        })
    }

    pub fn store(&self) -> Result<Store<'_>> {
        Ok(Store::new(self.root()?))
    }

    pub fn catalog(&self) -> Result<&Catalog> {
        open_catalog(&self.catalog, self.settings())
    }

    /// The environment at `prefix`, or else the project's, or else the root's own.
    pub fn environment(&self, prefix: Option<&Path>) -> Result<Environment> {
        if let (None, Some(project)) = (prefix, &self.project) {
            project.ensure_chosen()?;
        }
        let prefix = prefix.or(self.settings().prefix.as_deref());
        let mut environment = Environment::at(self.root()?, prefix)?;
        environment.command = Some(self.machine.command_line());
        Ok(environment)
    }

    pub fn fetcher(&self) -> Result<Fetcher<'_>> {
        let settings = self.settings();
        let mut mirrors = settings.mirrors.clone();
        // A project may name the folder that `mirror create` is yet to make.
        mirrors.retain(|mirror| {
            let is_usable = self.flags.mirrors.contains(mirror)
                || mirror.contains("://")
                || Path::new(mirror).is_dir();
            if !is_usable {
                event::note(format!(
                    "mirror {mirror} is not used: there is no such folder"
                ));
            }
            is_usable
        });
        Fetcher::new(self.root()?, &self.machine, &mirrors, settings.offline)
    }

    pub fn caches(&self) -> Result<Caches> {
        Caches::new(self.settings(), &self.machine)
    }

    pub fn jobs(&self) -> usize {
        match self.settings().jobs {
            Some(jobs) => jobs.get(),
            None => self.machine.default_jobs(),
        }
    }

    pub fn builder(&self) -> Result<Builder<'_>> {
        Ok(Builder {
            machine: &self.machine,
            catalog: self.catalog()?,
            toolchain: &self.toolchain,
            rocm: self.rocm.as_ref(),
            fetcher: self.fetcher()?,
            caches: self.caches()?,
            may_build: true,
            another_date: false,
            from_scratch: false,
            timings: None,
            jobs: self.jobs(),
        })
    }
}

fn open_catalog<'a>(cell: &'a OnceCell<Catalog>, settings: &Settings) -> Result<&'a Catalog> {
    get_or_open(cell, || Catalog::new(&settings.recipe_folders))
}

fn lock_path(settings: &Settings, project: Option<&Project>) -> PathBuf {
    let named = settings
        .lock_file
        .clone()
        .or(project.map(Project::lock_path));
    named.unwrap_or("rocbuild.lock".into())
}

fn active_lock(
    settings: &Settings,
    layers: &Layers,
    lock_use: LockUse,
) -> Result<Option<(ActiveLock, Arc<Document>)>> {
    let is_renewed = matches!(lock_use, LockUse::Renewal);
    let active = |(file, document): (LockFile, Arc<Document>), taken, is_enforced| {
        let label = document.label.clone();
        Ok(Some((
            ActiveLock {
                label,
                file,
                taken,
                is_enforced,
                is_renewed,
            },
            document,
        )))
    };
    if let LockUse::Given(document) = lock_use {
        return active(
            (LockFile::parse(&document)?, document),
            Taken::Everything,
            true,
        );
    }
    // Each environment has a lock of its own, and the top level has none.
    if layers.project.is_some_and(Project::needs_choice) && settings.lock_file.is_none() {
        return Ok(None);
    }
    let path = lock_path(settings, layers.project);
    let digest = layers.project_digest()?;
    if settings.locked {
        let flag = settings
            .lock_file
            .as_ref()
            .map(|path| format!(" --lock-file {}", shell_word(path)));
        ensure!(
            path.exists(),
            diagnostic!("--locked was given, but there is no {}", path.display()).hint(format!(
                "`rocbuild lock{}{}` writes it",
                if digest.is_some() { "" } else { " PKG" },
                flag.unwrap_or_default()
            ))
        );
        let read = LockFile::read(&path)?;
        let is_stale = read.0.project.is_some() && digest.is_some() && read.0.project != digest;
        return active(
            read,
            if is_stale {
                Taken::Gaps
            } else {
                Taken::Everything
            },
            true,
        );
    }
    match lock_use {
        _ if !path.exists() => Ok(None),
        LockUse::Renewal if digest.is_none() => {
            active(LockFile::read(&path)?, Taken::Choices, false)
        }
        LockUse::Renewal | LockUse::Usual if digest.is_some() => match LockFile::read(&path) {
            Ok(read) if matches!(lock_use, LockUse::Usual) && read.0.project == digest => {
                active(read, Taken::Everything, false)
            }
            Ok(read) => active(read, Taken::Gaps, false),
            // A lock with a merge conflict must not stop `run`, or `lock` from writing a new one.
            Err(error) => {
                let reason = diagnostic::brief(&error);
                event::warn(diagnostic!("{} is not used: {reason}", path.display()));
                Ok(None)
            }
        },
        _ => Ok(None),
    }
}

fn installed_rocm(
    settings: &Settings,
    machine: &Machine,
    catalog: &OnceCell<Catalog>,
) -> Result<Option<InstalledRocm>> {
    let Some(path) = &settings.rocm else {
        return Ok(None);
    };
    ensure!(
        settings.toolchain != Some(ToolchainKind::Pinned),
        diagnostic!("an installed ROCm works with the host's tools")
            .hint("leave out `--toolchain pinned`")
    );
    let catalog = open_catalog(catalog, settings)?;
    let rocm = match path.to_str() {
        Some("auto") => InstalledRocm::find(machine, catalog)?,
        _ => InstalledRocm::at(path, catalog)?,
    };
    Ok(Some(rocm))
}
