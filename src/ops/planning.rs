//! What surrounds the planner: finding out about the host, the origin of sources, and the lock.

use super::context::Context;
use crate::{
    config::{ActiveLock, Taken, profile::schema::External},
    diagnostic::{Diagnostic, Kind},
    diff::{self, Description},
    digest::Digest,
    event::{self, Event},
    files,
    gpu::GpuChoice,
    host::{self, LIBRARY_FOLDERS, gpu::Detection},
    plan::{self, Fingerprints, HostFacts, Plan, Planner, Request},
    recipe::{Catalog, Origin},
    root::Work,
    source::{Fetcher, debian},
    text::listed,
};
use anyhow::{Error, Result, bail};
use std::collections::{BTreeMap, BTreeSet};

impl Context {
    /// A plan for this machine, which agrees with the lock if that is enforced.
    pub fn plan(&self, request: &Request) -> Result<Plan> {
        let mut plan = self.plan_quietly(request)?;
        for notice in plan.notices.drain(..) {
            event::send(notice);
        }
        Ok(plan)
    }

    /// The same, with its notices not yet sent.
    pub fn plan_quietly(&self, request: &Request) -> Result<Plan> {
        let mut host = self.host_facts();
        host.detection = self.detect_gpus()?;
        let plan_with = |catalog: &Catalog| {
            self.plan_for_origin(host.clone(), |planner| {
                Planner { catalog, ..planner }.plan(request)
            })
        };
        let current = plan_with(self.catalog()?);
        let Some(lock) = &self.config.lock else {
            return current;
        };
        if current
            .as_ref()
            .is_ok_and(|plan| self.ensure_no_drift(plan).is_ok())
        {
            return current;
        }
        // The lock's recipes have its options built in, so they serve only a plan that agrees with it.
        if lock.taken == Taken::Everything
            && !lock.file.recipes.is_empty()
            && let Ok(mut plan) = plan_with(&lock.file.catalog(self.catalog()?, &lock.label)?)
        {
            match self.ensure_no_drift(&plan) {
                Ok(()) => {
                    plan.notices
                        .push(self.note_of_changed_recipes(lock, current));
                    return Ok(plan);
                }
                Err(drift) if lock.is_enforced => return Err(drift),
                Err(_) => {}
            }
        }
        let plan = current?;
        if lock.is_enforced {
            self.ensure_no_drift(&plan)?;
        }
        Ok(plan)
    }

    pub fn ensure_no_drift(&self, plan: &Plan) -> Result<()> {
        let Some(lock) = &self.config.lock else {
            return Ok(());
        };
        let now = plan.lock_file(&self.config)?;
        lock.file
            .ensure_no_drift(&now, &lock.label, &self.renewal_command())
    }

    fn note_of_changed_recipes(&self, lock: &ActiveLock, current: Result<Plan>) -> Event {
        let mut changed = BTreeSet::new();
        if let Ok(now) = current.and_then(|plan| plan.lock_file(&self.config)) {
            let changes =
                diff::changes(Description::of_lock(&lock.file), Description::of_lock(&now));
            changed.extend(changes.into_iter().filter_map(|change| change.package));
        }
        let which = match changed.is_empty() {
            true => "the recipes".to_owned(),
            false => format!("the recipes of {}", listed(changed)),
        };
        let note = diagnostic!("{which} have changed, so those in {} are used", lock.label);
        Event::Note(note.hint(format!("`{}` takes the new ones", self.renewal_command())))
    }

    /// A plan to describe, which needs no GPU and ignores drift from the lock.
    pub fn plan_without_gpu_targets(&self, request: &Request) -> Result<Plan> {
        self.plan_for_origin(self.host_facts(), |planner| {
            planner.plan_without_gpu_targets(request)
        })
    }

    /// The same with the versions that this machine's GPUs get, to check overrides against.
    pub(super) fn draft_plan(&self, request: &Request) -> Result<Plan> {
        let mut host = self.host_facts();
        host.detection = self.detect_gpus().unwrap_or_default();
        let plan_with = |catalog: &Catalog| {
            self.plan_for_origin(host.clone(), |planner| {
                Planner { catalog, ..planner }.plan_without_gpu_targets(request)
            })
        };
        let current = plan_with(self.catalog()?);
        match &self.config.lock {
            Some(lock) if current.is_err() && lock.taken == Taken::Everything => {
                plan_with(&lock.file.catalog(self.catalog()?, &lock.label)?).or(current)
            }
            _ => current,
        }
    }

    pub fn planner<'a>(&'a self, host: &'a HostFacts) -> Result<Planner<'a>> {
        Ok(Planner {
            catalog: self.catalog()?,
            profiles: &self.profiles,
            config: &self.config,
            toolchain: &self.toolchain,
            host,
        })
    }

    /// Finding the origin runs apt, so that is put off until a plan turns out to depend on it.
    fn plan_for_origin(
        &self,
        mut host: HostFacts,
        make: impl Fn(Planner) -> Result<Plan>,
    ) -> Result<Plan> {
        let known = self.known_origin();
        host.origin = known.unwrap_or(Origin::Upstream);
        let mut outcome = make(self.planner(&host)?);
        let is_independent = outcome.as_ref().is_ok_and(|plan| plan.origin.is_none());
        if known.is_none() && !is_independent && self.origin() == Origin::Debian {
            host.origin = Origin::Debian;
            outcome = make(self.planner(&host)?);
        }
        outcome.map_err(|error| Diagnostic::of(&error).or_kind(Kind::Plan).into())
    }

    /// The facts that are cheap to find. They have no GPUs, and upstream as the origin.
    pub fn host_facts(&self) -> HostFacts {
        let mut externals = BTreeMap::new();
        for (name, external) in &self.config.profile.externals {
            if external.prefix.is_dir() {
                externals.insert(name.clone(), fingerprint(external));
            }
        }
        HostFacts {
            detection: Detection::default(),
            is_slurm_login_node: self.machine.is_slurm_login_node(),
            toolchain_fingerprint: self.toolchain.fingerprint(),
            rocm: self.rocm.clone(),
            externals,
            origin: Origin::Upstream,
        }
    }

    /// The machine's GPUs, unless the configuration names the targets.
    pub fn detect_gpus(&self) -> Result<Detection> {
        if matches!(self.config.profile.gpu, GpuChoice::Named(_)) {
            return Ok(Detection::default());
        }
        let detection = host::gpu::detect(&self.machine)?;
        if !detection.gpus.is_empty() {
            event::note(plan::gpu::choose(&detection.gpus)?.explanation);
        }
        Ok(detection)
    }

    /// The origin that the user stated, or else the one that the root remembers.
    fn known_origin(&self) -> Option<Origin> {
        let remembered = || self.root().and_then(|root| root.origin()).ok().flatten();
        self.config.stated_origin().or_else(remembered)
    }

    /// Where sources with two origins come from. A machine whose apt reaches Debian takes Debian's.
    pub fn origin(&self) -> Origin {
        if let Some(origin) = self.known_origin() {
            return origin;
        }
        match debian::archive_url(&self.machine) {
            Some(_) => Origin::Debian,
            None => Origin::Upstream,
        }
    }
}

fn fingerprint(external: &External) -> Fingerprints {
    let mut contents = Vec::new();
    for folder in ["bin"].into_iter().chain(LIBRARY_FOLDERS) {
        contents.extend(files::children(&external.prefix.join(folder)).unwrap_or_default());
    }
    let mut for_compiling = vec![external.prefix.join("include")];
    for folder in LIBRARY_FOLDERS {
        for_compiling
            .extend(["cmake", "pkgconfig"].map(|name| external.prefix.join(folder).join(name)));
    }
    Fingerprints {
        programs_and_libraries: Digest::of_value(&(&external.version, host::fingerprint(contents))),
        headers: host::fingerprint_trees(for_compiling),
    }
}

/// A plan that is being worked on. `gc` waits until this is dropped.
pub struct ActivePlan<'a> {
    context: &'a Context,
    request: &'a Request,
    pub plan: Plan,
    _root_lock: Work,
}

impl<'a> ActivePlan<'a> {
    pub fn begin(context: &'a Context, request: &'a Request) -> Result<Self> {
        let plan = context.plan(request)?;
        let root = context.root()?;
        let active = Self {
            context,
            request,
            plan,
            _root_lock: root.begin_work()?,
        };
        // The root keeps its first origin, so that a change to apt's settings rebuilds nothing.
        if let Some(origin) = active.unstated_origin()
            && root.origin()?.is_none()
        {
            root.remember_origin(origin)?;
        }
        Ok(active)
    }

    /// The plan's origin, if it has one that the user left to rocbuild.
    fn unstated_origin(&self) -> Option<Origin> {
        if self.context.config.stated_origin().is_some() {
            return None;
        }
        self.plan.origin
    }

    /// The plan to try again with, if `error` is that Debian has dropped a source and the user did
    /// not insist on Debian. Any other error is handed back.
    pub fn fall_back_to_upstream(&self, error: Error) -> Result<Plan> {
        if !Fetcher::is_withdrawn(&error) {
            return Err(error);
        }
        if self.context.config.lock.is_some() {
            // Other sources would be drift, so the usual hint leads nowhere.
            let mut error = Diagnostic::of(&error);
            error.hints.retain(|hint| hint != debian::ALTERNATIVES_HINT);
            let command = self.context.renewal_command();
            bail!(error
                .hint("to keep the lock, pass a `--mirror` that has the file, or a `--cache` with the build")
                .hint(format!("or renew it: `{command} --sources upstream`")));
        }
        if self.unstated_origin() != Some(Origin::Debian) {
            return Err(error);
        }
        let cause = error.root_cause().to_string();
        let cause = cause.lines().next().unwrap_or_default();
        event::note(format!(
            "{cause}, so this root takes upstream's sources from now on"
        ));
        self.context.root()?.remember_origin(Origin::Upstream)?;
        self.context.plan(self.request)
    }
}
