//! Writes a plan to the lock file, or under `--locked` only checks it.

use super::{
    inputs::{Asked, Inputs},
    state::State,
};
use crate::{
    config::lock::{Lock, LockFile, LockPolicy},
    diagnostic::{Diagnostic, Hint, Kind, event, suggest},
    environment::diff::{self, Change, Description},
    gpu::GpuChoice,
    plan::{Plan, Request, Resolution},
    recipe::Version,
    text::listed,
};
use anyhow::{Result, bail, ensure};
use serde::Serialize;
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Options {
    pub asked: Asked,
    /// The packages that take their newest versions. An empty list stands for all.
    pub upgrade: Option<Vec<String>>,
}

#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub lock: LockFile,
    /// From the lock that was there before.
    pub changes: Vec<Change>,
    /// What `--upgrade` would take.
    pub newer: Vec<Newer>,
}

#[derive(Serialize)]
pub struct Newer {
    pub package: String,
    pub locked: Version,
    pub newest: Version,
}

/// One environment's plan, which is about to be locked.
pub(super) struct Draft<'a> {
    inputs: Inputs<'a>,
    request: Request,
    pub resolution: Resolution,
    /// The lock that is there now. If that has a conflict, this is the merge of its sides.
    previous: Option<LockFile>,
    is_merged: bool,
}

/// A mistake in any environment's plan shows before a lock is written.
pub fn run(states: &[State], options: &Options) -> Result<Vec<Report>> {
    let drafts = states.iter().map(|state| Draft::new(state, options));
    let drafts: Vec<_> = drafts.collect::<Result<_>>()?;
    let planned = drafts.iter().flat_map(|it| it.resolution.plan.packages());
    let planned = BTreeSet::from_iter(planned.map(|package| &package.name));
    for name in options.upgrade.iter().flatten() {
        let otherwise = format!("it has: {}", listed(&planned));
        ensure!(
            planned.contains(name),
            diagnostic!("--upgrade names {name}, which is not in the lock")
                .kind(Kind::Plan)
                .hint(suggest::did_you_mean(name, &planned, otherwise))
        );
    }
    drafts.into_iter().map(|it| it.finish(options)).collect()
}

impl<'a> Draft<'a> {
    pub fn new(state: &'a State, options: &Options) -> Result<Self> {
        if state.flags.lock_file.is_none() {
            state.ensure_chosen()?;
        }
        ensure!(
            !state.settings.locked || options.upgrade.is_none(),
            diagnostic!("--upgrade changes the lock, which --locked forbids")
                .kind(Kind::Usage)
                .hint("leave one of them out")
        );
        let path = state.lock_path();
        let is_fresh = !options.asked.packages.is_empty();
        let policy = match is_fresh {
            true => LockPolicy::Ignore,
            false => LockPolicy::Renew,
        };
        if state.settings.locked || !path.exists() {
            return Self::plan(Inputs::with_policy(state, policy)?, options);
        }
        let previous = match LockFile::read(&path) {
            Ok((file, _)) => Some(file),
            // An empty file, such as one from mktemp, has no choices to lose.
            Err(_) if is_fresh && fs_err::metadata(&path)?.len() == 0 => None,
            Err(error) => match LockFile::merge_sides(&path).ok().flatten() {
                Some([(ours, _), _]) if is_fresh => Some(ours),
                Some(sides) => {
                    let [ours, theirs] = sides.map(|(file, document)| {
                        Self::plan(Inputs::renewing(state, file, document)?, options)
                    });
                    return Self::agreed(ours?, &theirs?);
                }
                None => bail!(Lock::with_remedy(&path, &error)),
            },
        };
        Ok(Self {
            previous,
            ..Self::plan(Inputs::with_policy(state, policy)?, options)?
        })
    }

    fn plan(mut inputs: Inputs<'a>, options: &Options) -> Result<Self> {
        let request = inputs.request(&options.asked)?;
        let mut resolution = inputs.resolve(&request)?;
        if let Some(names) = &options.upgrade {
            let host = inputs.host_facts(inputs.detect_gpus()?);
            let planner = inputs.planner(&host)?;
            if let Some(upgrade) = planner.upgrade(&request, &resolution.plan, names) {
                inputs.config = upgrade.config;
                resolution = inputs.resolve(&request)?;
            }
        }
        Ok(Self {
            previous: inputs.config.lock.as_ref().map(|lock| lock.file.clone()),
            inputs,
            request,
            resolution,
            is_merged: false,
        })
    }

    /// A conflict is resolved if it makes no difference which side wins.
    fn agreed(mut ours: Self, theirs: &Self) -> Result<Self> {
        let lock_of = |draft: &Self| lock_file(&draft.inputs, &draft.resolution.plan);
        let differences = lock_of(&ours)?.other_choices(&lock_of(theirs)?);
        if differences.is_empty() {
            ours.is_merged = true;
            return Ok(ours);
        }
        let path = ours.inputs.state.lock_path();
        let label = path.display();
        let mut error = diagnostic!("{label} has git's conflict markers, and its sides disagree");
        for difference in differences {
            let (one, other) = difference.values.unwrap_or_default();
            error = error.detail(format!("{}: ours {one}, theirs {other}", difference.path));
        }
        bail!(error.kind(Kind::InvalidFile).hint(format!(
            "choose with a flag or in the project's file, or keep one side of those lines in {label}; then lock again"
        )))
    }

    fn finish(mut self, options: &Options) -> Result<Report> {
        self.resolution.notices.drain(..).for_each(event::send);
        let (inputs, plan) = (&self.inputs, &self.resolution.plan);
        let path = inputs.state.lock_path();
        if inputs.state.settings.locked {
            event::status(format!("{} holds", path.display()));
            return Ok(Report {
                lock: lock_file(inputs, plan)?,
                changes: Vec::new(),
                newer: Vec::new(),
            });
        }
        if self.is_merged {
            event::status(format!("merged the two sides of {}", path.display()));
        }
        let is_of_project = options.asked.is_empty();
        let mut report = write(inputs, plan, self.previous.as_ref(), is_of_project)?;
        if inputs.config.lock.is_some() {
            report.newer = self.tell_of_newer(options.upgrade.as_deref())?;
        }
        Ok(report)
    }

    /// Names the newer versions that fit, and says why a package that was to be upgraded has stayed.
    fn tell_of_newer(&self, upgraded: Option<&[String]>) -> Result<Vec<Newer>> {
        let (inputs, plan) = (&self.inputs, &self.resolution.plan);
        let host = inputs.host_facts(inputs.detect_gpus()?);
        let planner = inputs.planner(&host)?;
        let mut unmoved = plan.packages().filter(|package| {
            let locked = self.previous.as_ref().map(|it| &it.packages);
            let locked = locked.and_then(|all| all.get(&package.name));
            locked.is_some_and(|locked| locked.version == package.version)
        });
        if upgraded == Some(&[]) && unmoved.by_ref().count() == plan.packages().count() {
            event::note("no newer version fits the project, the profiles and the GPUs");
        }
        for package in unmoved.filter(|it| upgraded.is_some_and(|all| all.contains(&it.name))) {
            let why = planner.why_not_newer(&self.request, package);
            event::note(format!("{package} stays, since {why}"));
        }
        let Some(upgrade) = planner.upgrade(&self.request, plan, &[]) else {
            return Ok(Vec::new());
        };
        let moves = upgrade.plan.versions_moved_from(plan);
        let newer = Vec::from_iter(moves.map(|(old, new)| Newer {
            package: old.name.clone(),
            locked: old.version.clone(),
            newest: new.version.clone(),
        }));
        let phrase = |it: &Newer| format!("{} {} (locked: {})", it.package, it.newest, it.locked);
        let note = diagnostic!("newer versions fit: {}", listed(newer.iter().map(phrase)));
        let command = inputs.config.command("lock").switch("upgrade");
        event::note(note.hint(Hint::run("{} takes them", command)));
        Ok(newer)
    }
}

fn lock_file(inputs: &Inputs, plan: &Plan) -> Result<LockFile> {
    let mut lock = plan.lock_file(&inputs.config)?;
    lock.gpu_is_fallback = !lock.gpu_targets.is_empty()
        && inputs.config.profile.gpu == GpuChoice::Auto
        && inputs.detect_gpus()?.gpus.is_empty();
    Ok(lock)
}

/// `is_of_project` says that the request is the project's own.
pub(super) fn write(
    inputs: &Inputs,
    plan: &Plan,
    previous: Option<&LockFile>,
    is_of_project: bool,
) -> Result<Report> {
    let mut lock = lock_file(inputs, plan)?;
    if is_of_project && inputs.state.flags.profiles.is_empty() {
        lock.project = inputs.config.project_digest;
    }
    let path = inputs.state.lock_path();
    let changes = previous.map_or(Vec::new(), |old| {
        diff::changes(Description::of_lock(old), Description::of_lock(&lock))
    });
    lock.write(&path)?;
    event::status(format!("wrote {}", path.display()));
    for change in &changes {
        event::status(format!("  {change}"));
    }
    note_of_untested(plan).into_iter().for_each(event::note);
    Ok(Report {
        lock,
        changes,
        newer: Vec::new(),
    })
}

fn note_of_untested(plan: &Plan) -> Option<Diagnostic> {
    let untested = plan.packages().filter(|it| it.is_untested());
    let untested = Vec::from_iter(untested);
    (!untested.is_empty()).then(|| {
        diagnostic!(
            "the lock holds what is untested, since this project has never built it: {}",
            listed(untested)
        )
    })
}
