//! What surrounds the planner: finding out about the host, the origin of sources, and the lock.

use super::context::Context;
use crate::{
    config::{Taken, profile::schema::External},
    diagnostic::{Diagnostic, Kind},
    digest::Digest,
    event, files,
    gpu::GpuChoice,
    host::{self, LIBRARY_FOLDERS, gpu::Detection},
    plan::{self, Fingerprints, HostFacts, Plan, Planner, Request},
    recipe::{Catalog, Origin},
    root::Work,
    source::{Fetcher, debian},
};
use anyhow::{Error, Result, bail};
use std::{collections::BTreeMap, path::Path};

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
        self.plan_by_lock(&|catalog| {
            self.plan_for_origin(host.clone(), |planner| {
                Planner { catalog, ..planner }.plan(request)
            })
        })
    }

    /// A plan to describe, which needs no GPU and ignores drift from the lock.
    pub fn plan_without_gpu_targets(&self, request: &Request) -> Result<Plan> {
        self.describe(request, self.host_facts())
    }

    /// The same with the versions that this machine's GPUs get, to check overrides against.
    pub(super) fn draft_plan(&self, request: &Request) -> Result<Plan> {
        let mut host = self.host_facts();
        host.detection = self.detect_gpus().unwrap_or_default();
        self.describe(request, host)
    }

    fn describe(&self, request: &Request, host: HostFacts) -> Result<Plan> {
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
    let mut for_compiling = vec![
        "include".to_owned(),
        "share/cmake".into(),
        "share/pkgconfig".into(),
    ];
    for folder in LIBRARY_FOLDERS {
        // Some packages keep headers below these, but a whole system's are too many to look through.
        if external.prefix == Path::new("/usr") {
            for_compiling.extend([format!("{folder}/cmake"), format!("{folder}/pkgconfig")]);
        } else {
            for_compiling.push(folder.into());
        }
    }
    Fingerprints {
        programs_and_libraries: Digest::of_value(&(&external.version, host::fingerprint(contents))),
        headers: host::fingerprint_headers(
            for_compiling
                .iter()
                .map(|folder| external.prefix.join(folder)),
        ),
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
            error.hints.retain(|hint| {
                hint != debian::ALTERNATIVES_HINT && hint != debian::ONLY_ORIGIN_HINT
            });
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
