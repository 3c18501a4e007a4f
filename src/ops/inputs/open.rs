//! Opens the inputs of a plan, and hands them to the planner and the builder.

use super::host_facts;
use crate::{
    builder::Builder,
    config::{
        Config, Layers, Settings,
        lock::{Lock, LockFile, LockPolicy},
        profile::Profiles,
        project::Project,
    },
    diagnostic::{
        Diagnostic, Hint,
        event::{self, Event},
    },
    document::Document,
    gpu::{GpuChoice, Target},
    host::{self, gpu::Detection, rocm::InstalledRocm},
    ops::{consumer, faulty, state::State},
    plan::{self, HostFacts, Plan, Planner, Request, Resolution},
    recipe::Origin,
    root::Root,
    text::listed,
    toolchain::Toolchain,
};
use anyhow::Result;
use std::sync::Arc;

pub struct Inputs<'a> {
    pub state: &'a State,
    pub config: Config,
    pub profiles: Profiles,
    pub toolchain: Toolchain,
    pub rocm: Option<InstalledRocm>,
}

impl<'a> Inputs<'a> {
    /// For every verb but `lock`.
    pub fn open(state: &'a State) -> Result<Self> {
        Self::with_policy(state, LockPolicy::Prefer)
    }

    /// `of_verb` is the verb's own policy, which `--locked` replaces.
    pub fn with_policy(state: &'a State, of_verb: LockPolicy) -> Result<Self> {
        let settings = &state.settings;
        let policy = match settings.locked {
            // Each environment has a lock of its own, and the top level has none.
            _ if state.needs_choice() && settings.lock_file.is_none() => LockPolicy::Ignore,
            true => LockPolicy::Enforce,
            false => of_verb,
        };
        let open_lock =
            |layers: &Layers| Lock::open(&state.lock_path(), policy, layers.project_digest()?);
        let inputs = Self::merge(state, settings.clone(), state.project.as_ref(), open_lock)?;
        faulty::warn_of_lock(state.catalog()?, &inputs.config);
        Ok(inputs)
    }

    /// For `lock`, with `file` in place of the lock on disk.
    pub fn renewing(state: &'a State, file: LockFile, document: Arc<Document>) -> Result<Self> {
        let open_lock = |layers: &Layers| {
            Lock::new(file, document, LockPolicy::Renew, layers.project_digest()?).map(Some)
        };
        Self::merge(
            state,
            state.settings.clone(),
            state.project.as_ref(),
            open_lock,
        )
    }

    /// Every choice comes from this lock, and none from the project or the flags.
    pub fn of_lock(state: &'a State, lock: Lock) -> Result<Self> {
        let settings = Settings {
            profiles: Vec::new(),
            gpu: None,
            toolchain: None,
            sources: None,
            // The installed ROCm may be mounted elsewhere by now.
            rocm: state.flags.rocm.clone(),
            ..state.settings.clone()
        };
        Self::merge(state, settings, None, |_| Ok(Some(lock)))
    }

    /// For a configuration that has been merged already.
    pub fn of_config(state: &'a State, config: Config) -> Result<Self> {
        let rocm = host_facts::installed_rocm(state, &config.settings)?;
        Ok(Self::new(state, config, profiles(state)?, rocm))
    }

    fn merge(
        state: &'a State,
        mut settings: Settings,
        project: Option<&Project>,
        open_lock: impl FnOnce(&Layers) -> Result<Option<Lock>>,
    ) -> Result<Self> {
        let profiles = profiles(state)?;
        let layers = Layers {
            profiles: &profiles,
            project,
            catalog: state.catalog()?,
        };
        let lock = open_lock(&layers)?;
        if let Some(lock) = lock.as_ref().filter(|lock| lock.is_followed) {
            settings.rocm = settings.rocm.or(lock.file.rocm.clone());
            settings.allow_untested_gpu |= lock.file.allow_untested_gpu;
        }
        let rocm = host_facts::installed_rocm(state, &settings)?;
        let config = layers.merge(settings, lock, rocm.as_ref())?;
        Ok(Self::new(state, config, profiles, rocm))
    }

    fn new(
        state: &'a State,
        config: Config,
        profiles: Profiles,
        rocm: Option<InstalledRocm>,
    ) -> Self {
        Self {
            toolchain: Toolchain::new(config.profile.toolchain, &state.machine),
            state,
            config,
            profiles,
            rocm,
        }
    }

    /// Where sources with two origins come from. Debian's files are the ones that were tested.
    pub fn origin(&self) -> Origin {
        let of_root = || self.state.root().and_then(Root::origin).ok().flatten();
        let chosen = self.config.stated_origin().or_else(of_root);
        chosen.unwrap_or(Origin::Debian)
    }

    /// The machine's GPUs, unless the configuration names the targets.
    pub fn detect_gpus(&self) -> Result<Detection> {
        if matches!(self.config.profile.gpu, GpuChoice::Named(_)) {
            return Ok(Detection::default());
        }
        let detection = host::gpu::detect(&self.state.machine)?;
        if !detection.gpus.is_empty() {
            event::note(plan::gpu::choose(&detection.gpus)?.explanation);
        }
        Ok(detection)
    }

    pub fn host_facts(&self, detection: Detection) -> HostFacts {
        HostFacts {
            detection,
            is_slurm_login_node: self.state.machine.is_slurm_login_node(),
            toolchain_fingerprint: self.toolchain.fingerprint(),
            rocm: self.rocm.clone(),
            externals: host_facts::fingerprints(
                &self.config.profile.externals,
                &self.state.machine,
            ),
            origin: self.origin(),
        }
    }

    pub fn planner<'p>(&'p self, host: &'p HostFacts) -> Result<Planner<'p>> {
        Ok(Planner {
            catalog: self.state.catalog()?,
            profiles: &self.profiles,
            config: &self.config,
            toolchain: &self.toolchain,
            host,
            lock: self.config.lock.as_ref().filter(|lock| lock.is_binding()),
            is_trial: false,
        })
    }

    /// A plan for this machine, with its notices not yet sent.
    pub fn resolve(&self, request: &Request) -> Result<Resolution> {
        let host = self.host_facts(self.detect_gpus()?);
        let mut resolution = self.planner(&host)?.resolve(request)?;
        let warning = self.warning_of_other_gpus(&resolution.plan.locked_targets());
        resolution.notices.extend(warning.map(Event::Warning));
        if let Some(needs) = &request.needs {
            let catalog = self.state.catalog()?;
            let warning = consumer::warning_of_lacking(needs, &resolution.plan, catalog);
            resolution.notices.extend(warning.map(Event::Warning));
        }
        Ok(resolution)
    }

    /// A lock may be for other machines. But where only the lock names the targets, the user may
    /// well expect this machine's.
    fn warning_of_other_gpus(&self, targets: &[Target]) -> Option<Diagnostic> {
        let config = &self.config;
        let lock = config.lock.as_ref().filter(|_| !targets.is_empty())?;
        if config.profile.gpu == GpuChoice::Auto
            || config.profile_without_lock().gpu != GpuChoice::Auto
        {
            return None;
        }
        let detection = host::gpu::detect(&self.state.machine).ok()?;
        let needed = plan::gpu::choose(&detection.gpus).ok()?.targets;
        let is_served = |gpu: &Target| {
            let runs = |mode| targets.iter().any(|target| target.runs_on(mode));
            gpu.modes().iter().any(runs)
        };
        if needed.iter().all(is_served) {
            return None;
        }
        let warning = diagnostic!(
            "{} is for {}, but this machine's GPUs need {needed}",
            lock.label,
            listed(targets)
        );
        let renewal = config.command("lock").flag("gpu", needed.joined(","));
        Some(warning.hint(Hint::run(
            "{} locks for this machine; if the build is for others, name their GPUs in the project or with --gpu",
            renewal,
        )))
    }

    pub fn plan(&self, request: &Request) -> Result<Plan> {
        let Resolution { plan, notices, .. } = self.resolve(request)?;
        notices.into_iter().for_each(event::send);
        Ok(plan)
    }

    /// A plan to look at, with the versions that these GPUs would get. It ignores drift from the lock.
    pub fn describe(&self, request: &Request, detection: Detection) -> Result<Plan> {
        self.planner(&self.host_facts(detection))?.describe(request)
    }

    pub fn builder(&self) -> Result<Builder<'_>> {
        let state = self.state;
        Ok(Builder {
            machine: &state.machine,
            catalog: state.catalog()?,
            toolchain: &self.toolchain,
            rocm: self.rocm.as_ref(),
            fetcher: state.fetcher()?,
            caches: state.caches()?,
            may_build: true,
            another_date: false,
            from_scratch: false,
            plain_clang: state.settings.plain_clang,
            verbose: state.settings.verbose,
            timings: None,
            jobs: state
                .settings
                .jobs
                .map_or_else(|| state.machine.default_jobs(), usize::from),
        })
    }
}

fn profiles(state: &State) -> Result<Profiles> {
    Profiles::new(
        &state.settings.profile_folders,
        &state.settings.recipe_folders,
    )
}
