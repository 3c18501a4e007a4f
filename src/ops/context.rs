//! What every operation works with: the configuration, and the things that it names.

use crate::{
    builder::Builder,
    cache::Caches,
    config::{Config, Settings, profile::Profiles},
    document::Document,
    environment::Environment,
    host::{Machine, rocm::InstalledRocm},
    recipe::Catalog,
    root::Root,
    source::Fetcher,
    store::Store,
    toolchain::{Toolchain, ToolchainKind},
};
use anyhow::{Result, ensure};
use std::{cell::OnceCell, path::Path, sync::Arc};

pub struct Context {
    pub machine: Machine,
    pub config: Config,
    pub profiles: Profiles,
    pub toolchain: Toolchain,
    pub rocm: Option<InstalledRocm>,
    // These are opened on first use: some verbs work with no root, and `new` makes its --recipes.
    root: OnceCell<Root>,
    catalog: OnceCell<Catalog>,
}

impl Context {
    pub fn new(settings: Settings) -> Result<Self> {
        let lock = read_lock(&settings)?;
        Self::with_lock(settings, lock)
    }

    /// A context whose plans must agree with `lock`, whatever file the settings name.
    pub fn with_lock(settings: Settings, lock: Option<Arc<Document>>) -> Result<Self> {
        let machine = Machine::current();
        let profiles = Profiles::new(&settings.profile_folders)?;
        let catalog = OnceCell::new();
        let rocm = installed_rocm(&settings, &machine, &catalog)?;
        let config = Config::merge(settings, &profiles, lock, rocm.as_ref())?;
        Ok(Self {
            toolchain: Toolchain::new(config.profile.toolchain, &machine),
            machine,
            config,
            profiles,
            rocm,
            root: OnceCell::new(),
            catalog,
        })
    }

    /// A context for a configuration that has been merged already.
    pub fn from_config(config: Config) -> Result<Self> {
        let machine = Machine::current();
        let catalog = OnceCell::new();
        Ok(Self {
            rocm: installed_rocm(&config.settings, &machine, &catalog)?,
            profiles: Profiles::new(&config.settings.profile_folders)?,
            toolchain: Toolchain::new(config.profile.toolchain, &machine),
            machine,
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
            Ok(root)
        })
    }

    pub fn store(&self) -> Result<Store<'_>> {
        Ok(Store::new(self.root()?))
    }

    pub fn catalog(&self) -> Result<&Catalog> {
        open_catalog(&self.catalog, self.settings())
    }

    /// The environment at `prefix`, or else the root's own.
    pub fn environment(&self, prefix: Option<&Path>) -> Result<Environment> {
        Environment::at(self.root()?, prefix)
    }

    pub fn fetcher(&self) -> Result<Fetcher<'_>> {
        let settings = self.settings();
        Fetcher::new(
            self.root()?,
            &self.machine,
            &settings.mirrors,
            settings.offline,
        )
    }

    pub fn caches(&self) -> Result<Caches> {
        let settings = self.settings();
        Caches::new(
            &settings.caches,
            &settings.trusted_keys,
            &self.machine,
            settings.offline,
        )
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

fn get_or_open<T>(cell: &OnceCell<T>, open: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = open()?;
    Ok(cell.get_or_init(|| value))
}

fn open_catalog<'a>(cell: &'a OnceCell<Catalog>, settings: &Settings) -> Result<&'a Catalog> {
    get_or_open(cell, || Catalog::new(&settings.recipe_folders))
}

fn read_lock(settings: &Settings) -> Result<Option<Arc<Document>>> {
    if !settings.locked {
        return Ok(None);
    }
    let path = settings.lock_path();
    ensure!(
        path.exists(),
        diagnostic!("--locked was given, but there is no {}", path.display())
            .hint("`rocbuild lock` writes it")
    );
    Ok(Some(Document::read(path)?))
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
