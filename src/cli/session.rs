//! Turns the global options into what the library needs. Each part is made when first used.

use super::options::Globals;
use crate::{
    builder::Builder,
    cache::Caches,
    document::Document,
    event,
    host::{Machine, rocm::InstalledRocm},
    plan::{Context, Plan, Request, lockfile::LockFile},
    profile::{Profile, Profiles},
    recipe::{Catalog, Origin},
    root::Root,
    source::{Fetcher, debian},
    toolchain::{Toolchain, ToolchainKind},
};
use anyhow::{Result, ensure};
use std::{
    cell::{Cell, OnceCell},
    sync::Arc,
};

pub struct Session {
    pub options: Globals,
    pub machine: Machine,
    root: OnceCell<Root>,
    catalog: OnceCell<Catalog>,
    setup: OnceCell<Setup>,
    lock: OnceCell<Option<(LockFile, Arc<Document>)>>,
    origin: Cell<Option<Origin>>,
}

/// The profiles with the command line on top.
pub struct Setup {
    pub profiles: Profiles,
    pub profile: Profile,
    pub toolchain: Toolchain,
    pub rocm: Option<InstalledRocm>,
}

fn once<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

impl Session {
    pub fn new(options: Globals) -> Self {
        let (root, catalog, setup, lock) = Default::default();
        let origin = Cell::new(options.sources);
        Self {
            options,
            machine: Machine::current(),
            root,
            catalog,
            setup,
            lock,
            origin,
        }
    }

    /// A session that takes all its choices from the text of a lock file, and that lock's request.
    pub fn under_lock(&self, text: &str) -> Result<(Self, Request)> {
        let document = Document::new("the environment's lock".into(), None, text);
        let lock = LockFile::parse(&document)?;
        let options = self.options.clone();
        let options = Globals {
            profile: Vec::new(),
            gpu: None,
            toolchain: None,
            sources: None,
            ..options
        };
        let (session, request) = (Self::new(options), lock.request());
        Ok((
            Self {
                lock: Some((lock, document)).into(),
                ..session
            },
            request,
        ))
    }

    fn lock(&self) -> Result<Option<&(LockFile, Arc<Document>)>> {
        let read = || {
            let (path, hint) = (self.options.lock_path(), "hint: `rocbuild lock` writes it");
            ensure!(
                path.exists(),
                "--locked was given, but there is no {}\n{hint}",
                path.display()
            );
            let document = Document::read(path)?;
            Ok((LockFile::parse(&document)?, document))
        };
        Ok(once(&self.lock, || self.options.locked.then(read).transpose())?.as_ref())
    }

    /// The lock file of a plan that this session made.
    pub fn lock_of(&self, plan: &Plan) -> Result<LockFile> {
        self.with_context(|context| LockFile::new(plan, context, self.origin.get()))
    }

    pub fn root(&self) -> Result<&Root> {
        once(&self.root, || {
            let path = self
                .options
                .root
                .clone()
                .map_or_else(|| self.machine.default_root(), Ok)?;
            let mut root = Root::open(&path)?;
            root.least_isolation = self.options.isolation.unwrap_or(root.least_isolation);
            Ok(root)
        })
    }

    pub fn catalog(&self) -> Result<&Catalog> {
        once(&self.catalog, || Catalog::new(&self.options.recipes))
    }

    pub fn setup(&self) -> Result<&Setup> {
        once(&self.setup, || {
            let profiles = Profiles::new(&self.options.profiles)?;
            let locked = self
                .lock()?
                .map(|(lock, document)| (lock.as_profile(), document));
            let rocm = self
                .options
                .rocm
                .as_deref()
                .map(|path| self.installed_rocm(path))
                .transpose()?;
            let release = rocm
                .as_ref()
                .and_then(|rocm| profiles.for_rocm(&rocm.version));
            if let Some(InstalledRocm { version, path, .. }) = &rocm {
                let under = release
                    .map(|name| format!(", with the versions of profile {name}"))
                    .unwrap_or_default();
                event::note(format!("using ROCm {version} in {}{under}", path.display()));
            }
            let mut profile = profiles.layer(release, locked, &self.options.profile)?;
            profile.gpu = self.options.gpu.clone().unwrap_or(profile.gpu);
            profile.toolchain = self.options.toolchain.unwrap_or(profile.toolchain);
            if rocm.is_some() {
                profile.toolchain = ToolchainKind::Host;
            }
            Ok(Setup {
                toolchain: Toolchain::new(profile.toolchain),
                profiles,
                profile,
                rocm,
            })
        })
    }

    fn installed_rocm(&self, path: &std::path::Path) -> Result<InstalledRocm> {
        ensure!(
            self.options.toolchain != Some(ToolchainKind::Pinned),
            "an installed ROCm works with the host's tools\nhint: leave out `--toolchain pinned`"
        );
        match path.to_str() {
            Some("auto") => InstalledRocm::find(&self.machine, self.catalog()?),
            _ => InstalledRocm::at(path, self.catalog()?),
        }
    }

    pub fn origin(&self) -> Origin {
        let origin = self.origin.get().or_else(|| self.lock().ok()??.0.origin);
        let origin = origin.or_else(|| self.root().ok()?.origin().ok()?);
        let origin = origin.unwrap_or_else(|| match debian::archive_url(&self.machine) {
            Some(_) => Origin::Debian,
            None => Origin::Upstream,
        });
        self.origin.set(Some(origin));
        origin
    }

    pub fn plan(&self, request: &Request) -> Result<Plan> {
        let plan = self.with_context(|context| Plan::new(context, request))?;
        if let Some((lock, document)) = self.lock()? {
            lock.admit(&self.lock_of(&plan)?, &document.label)?;
        }
        Ok(plan)
    }

    pub fn describe(&self, request: &Request) -> Result<Plan> {
        self.with_context(|context| Plan::without_gpu_targets(context, request))
    }

    pub fn with_context<T>(&self, make: impl FnOnce(&Context) -> Result<T>) -> Result<T> {
        let setup = self.setup()?;
        make(&Context {
            catalog: self.catalog()?,
            profiles: &setup.profiles,
            profile: &setup.profile,
            machine: &self.machine,
            toolchain: &setup.toolchain,
            rocm: setup.rocm.as_ref(),
            preferred_origin: &|| self.origin(),
        })
    }

    pub fn fetcher(&self) -> Result<Fetcher<'_>> {
        Fetcher::new(
            self.root()?,
            &self.machine,
            &self.options.mirror,
            self.options.offline,
        )
    }

    pub fn caches(&self) -> Result<Caches> {
        Caches::new(
            &self.options.cache,
            &self.options.trust,
            &self.machine,
            self.options.offline,
        )
    }

    pub fn builder(&self) -> Result<Builder<'_>> {
        let setup = self.setup()?;
        Ok(Builder {
            machine: &self.machine,
            catalog: self.catalog()?,
            toolchain: &setup.toolchain,
            rocm: setup.rocm.as_ref(),
            fetcher: self.fetcher()?,
            caches: self.caches()?,
            may_build: true,
            another_date: false,
            from_scratch: false,
            timings: None,
            jobs: self
                .options
                .jobs
                .map_or_else(|| self.machine.default_jobs(), usize::from),
        })
    }

    /// Plans, and does `work` with the root locked. If Debian has dropped a source and the user
    /// did not insist on Debian, it moves the root to upstream's sources and starts again.
    pub fn work_on<T>(&self, request: &Request, work: impl Fn(&Plan) -> Result<T>) -> Result<T> {
        let (plan, root) = (self.plan(request)?, self.root()?);
        let _lock = root.begin_work()?;
        let Some(origin) = self
            .origin
            .get()
            .filter(|_| self.options.sources.is_none() && !self.options.locked)
        else {
            return work(&plan);
        };
        if root.origin()?.is_none() {
            root.remember_origin(origin)?;
        }
        match work(&plan) {
            Err(error) if origin == Origin::Debian && Fetcher::is_withdrawn(&error) => {
                let cause = error.root_cause().to_string();
                let cause = cause.lines().next().unwrap_or_default();
                event::note(format!(
                    "{cause}, so this root takes upstream's sources from now on"
                ));
                root.remember_origin(Origin::Upstream)?;
                self.origin.set(Some(Origin::Upstream));
                work(&self.plan(request)?)
            }
            outcome => outcome,
        }
    }
}
