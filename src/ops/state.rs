//! What is stored on this machine: the root, its store and the environments.

use crate::{
    cache::{Caches, keys},
    config::{Settings, project::Project},
    diagnostic::event,
    environment::{Environment, resolve_prefix},
    host::Machine,
    recipe::Catalog,
    root::Root,
    source::Fetcher,
    store::Store,
    text::address::Address,
};
use anyhow::Result;
use once_cell::unsync::OnceCell;
use std::path::{Path, PathBuf};

/// Opening this reads no lock or profile and probes no ROCm, so a verb that plans nothing works
/// whatever state those are in.
#[derive(Clone)]
pub struct State {
    pub machine: Machine,
    /// The command line's own layer.
    pub flags: Settings,
    /// The project's settings, with the flags on top.
    pub settings: Settings,
    pub project: Option<Project>,
    // These are opened on first use: some verbs work with no root, and `new` makes its --recipes.
    root: OnceCell<Root>,
    catalog: OnceCell<Catalog>,
}

impl State {
    pub fn open(flags: Settings) -> Result<Self> {
        let mut state = Self::without_project(flags.clone());
        state.project = Project::find(&flags, &state.machine)?;
        if let Some(project) = &state.project {
            state.settings = project.settings().overlay(flags);
        }
        Ok(state)
    }

    /// For settings that have been merged already.
    pub fn without_project(settings: Settings) -> Self {
        Self {
            machine: Machine::current(),
            flags: settings.clone(),
            settings,
            project: None,
            root: OnceCell::new(),
            catalog: OnceCell::new(),
        }
    }

    /// The same flags, with another of the project's environments chosen, or with none.
    pub fn choosing(&self, environment: Option<&str>) -> Result<Self> {
        Self::open(Settings {
            environment: environment.map(String::from),
            ..self.flags.clone()
        })
    }

    /// Whether the project has several environments, and none was chosen.
    pub fn needs_choice(&self) -> bool {
        self.project.as_ref().is_some_and(Project::needs_choice)
    }

    pub fn ensure_chosen(&self) -> Result<()> {
        self.project.iter().try_for_each(Project::ensure_chosen)
    }

    /// A state for each of the project's environments if none was chosen, or else this one alone.
    pub fn each_environment(&self) -> Result<Vec<Self>> {
        let Some(project) = self.project.as_ref().filter(|it| it.needs_choice()) else {
            return Ok(vec![self.clone()]);
        };
        // One lock file cannot serve them all.
        if self.flags.lock_file.is_some() {
            project.ensure_chosen()?;
        }
        let real_prefix = |state: &Self| state.settings.prefix.as_deref().map(resolve_prefix);
        let mut states: Vec<Self> = Vec::new();
        for name in &project.environments {
            let state = self.choosing(Some(name))?;
            if let Some(other) = states
                .iter()
                .find(|it| real_prefix(it) == real_prefix(&state))
            {
                let other = other.environment_name().unwrap_or_default();
                let error = diagnostic!("{name} and {other} have the same prefix")
                    .hint("give each its own");
                let document = &project.layers[0].document;
                return Err(document.error_at(&["environments", name, "prefix"], error));
            }
            states.push(state);
        }
        Ok(states)
    }

    /// The name of the project's environment that is in use.
    pub fn environment_name(&self) -> Option<&str> {
        self.project.as_ref()?.environment.as_deref()
    }

    pub fn lock_path(&self) -> PathBuf {
        let of_project = self.project.as_ref().map(Project::lock_path);
        let named = self.settings.lock_file.clone().or(of_project);
        named.unwrap_or("rocbuild.lock".into())
    }

    /// `path` in the project's folder, or else in the current one.
    pub fn in_project(&self, path: &str) -> PathBuf {
        match &self.project {
            Some(project) => project.folder.join(path),
            None => path.into(),
        }
    }

    pub fn root(&self) -> Result<&Root> {
        self.root.get_or_try_init(|| {
            let mut root = match &self.settings.root {
                Some(path) => Root::open(path)?,
                None => Root::open(&self.machine.default_root()?)?,
            };
            if let Some(isolation) = self.settings.isolation {
                root.least_isolation = isolation;
            }
            let trusted = keys::trusted(&self.settings)?;
            root.trusted_keys = trusted.iter().map(|key| key.to_base64()).collect();
            Ok(root)
        })
    }

    pub fn store(&self) -> Result<Store<'_>> {
        Ok(Store::new(self.root()?))
    }

    pub fn catalog(&self) -> Result<&Catalog> {
        self.catalog
            .get_or_try_init(|| Catalog::new(&self.settings.recipe_folders))
    }

    /// The environment at `prefix`, or else the project's, or else the root's own.
    pub fn environment(&self, prefix: Option<&Path>) -> Result<Environment> {
        if prefix.is_none() {
            self.ensure_chosen()?;
        }
        let prefix = prefix.or(self.settings.prefix.as_deref());
        let mut environment = Environment::at(self.root()?, prefix)?;
        environment.command = Some(self.machine.command_line());
        Ok(environment)
    }

    pub fn fetcher(&self) -> Result<Fetcher<'_>> {
        let mut mirrors = self.settings.mirrors.clone();
        // A project may name the folder that `mirror create` is yet to make.
        mirrors.retain(|mirror| {
            let is_usable = self.flags.mirrors.contains(mirror)
                || Address::of(mirror).folder().is_none_or(Path::is_dir);
            if !is_usable {
                event::note(format!(
                    "mirror {mirror} is not used: there is no such folder"
                ));
            }
            is_usable
        });
        Fetcher::new(self.root()?, &self.machine, &mirrors, self.settings.offline)
    }

    pub fn caches(&self) -> Result<Caches> {
        Caches::new(&self.settings, &self.machine)
    }
}
