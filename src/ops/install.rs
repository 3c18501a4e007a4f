//! Builds what is missing, and puts it in an environment.

use super::{
    active_plan::ActivePlan,
    faulty,
    handoff::Handoff,
    inputs::{Asked, Inputs},
    state::State,
};
use crate::{
    builder::{
        Builder, Realized,
        slurm::{self, Client, SbatchOption},
    },
    diagnostic::{Diagnostic, Hint, event},
    environment::Environment,
    gpu::Targets,
    plan::{NodeId, Plan, Request, Resolution},
    text::listed,
};
use anyhow::Result;
use serde::Serialize;
use std::path::{Path, PathBuf};

pub struct Options {
    pub asked: Asked,
    pub prefix: Option<PathBuf>,
    /// Sets of GPU targets. Each gets an environment beside the prefix, with its targets in the name.
    pub matrix: Vec<Targets>,
    pub executor: Executor,
}

/// Where the builds run.
#[derive(Clone)]
pub enum Executor {
    Local {
        /// If not, a package that is in neither the store nor a cache is an error.
        may_build: bool,
        /// Where to write a chart of the run.
        timings: Option<PathBuf>,
    },
    Slurm(Vec<SbatchOption>),
}

#[derive(Serialize)]
pub struct Report {
    pub prefix: PathBuf,
    pub generation: u32,
    pub gpu_targets: Targets,
    pub built: Vec<String>,
    pub downloaded: Vec<String>,
}

/// An environment to install into: one of a project's, one of a matrix, or the only one.
pub(super) struct Destination<'a> {
    pub inputs: Inputs<'a>,
    pub request: Request,
    pub environment: Environment,
}

impl<'a> Destination<'a> {
    pub fn new(inputs: Inputs<'a>, asked: &Asked, prefix: Option<&Path>) -> Result<Self> {
        Ok(Self {
            request: inputs.request(asked)?,
            environment: inputs.state.environment(prefix)?,
            inputs,
        })
    }

    /// The same request for other GPU targets, in an environment of its own.
    fn for_targets(&self, targets: &Targets) -> Result<Self> {
        let state = self.inputs.state;
        let mut prefix = self.environment.prefix.clone().into_os_string();
        // A colon would split the prefix in PATH.
        prefix.push(format!("-{}", targets.joined("-").replace(':', "_")));
        Ok(Self {
            inputs: Inputs::of_config(state, self.inputs.config.for_targets(targets))?,
            request: self.request.clone(),
            environment: state.environment(Some(Path::new(&prefix)))?,
        })
    }
}

/// Returns a report for each state, or for each distinct set of the matrix.
pub fn run(states: &[State], options: &Options) -> Result<Vec<Report>> {
    let Options {
        asked,
        prefix,
        matrix,
        executor,
    } = options;
    let mut destinations = Vec::new();
    for state in states {
        let destination = Destination::new(Inputs::open(state)?, asked, prefix.as_deref())?;
        for (position, set) in matrix.iter().enumerate() {
            if !matrix[..position].contains(set) {
                destinations.push(destination.for_targets(set)?);
            }
        }
        if matrix.is_empty() {
            destinations.push(destination);
        }
    }
    install_all(&destinations, resolve_all(&destinations)?, executor, false)
}

/// A mistake in any destination's plan shows before one is changed.
pub(super) fn resolve_all(destinations: &[Destination]) -> Result<Vec<Resolution>> {
    let resolve = |it: &Destination| it.inputs.resolve(&it.request);
    destinations.iter().map(resolve).collect()
}

/// With `is_exact`, each environment loses the packages that its request does not need.
pub(super) fn install_all(
    destinations: &[Destination],
    resolutions: Vec<Resolution>,
    executor: &Executor,
    is_exact: bool,
) -> Result<Vec<Report>> {
    let client = match executor {
        Executor::Slurm(sbatch) => {
            Some(Client::find(&destinations[0].inputs.state.machine, sbatch)?)
        }
        Executor::Local { .. } => None,
    };
    let mut plans = Vec::new();
    for (destination, resolution) in destinations.iter().zip(resolutions) {
        let active = ActivePlan::of(&destination.inputs, &destination.request, resolution)?;
        let store = destination.inputs.state.store()?;
        destination
            .environment
            .check_install(store, &active.plan, is_exact)?;
        plans.push(active);
    }
    let mut by_jobs = match &client {
        Some(client) => build_through_slurm(client, &plans)?.into_iter(),
        None => Vec::new().into_iter(),
    };
    let mut reports = Vec::new();
    for (destination, active) in destinations.iter().zip(&plans) {
        let inputs = &destination.inputs;
        if let Some(name) = inputs
            .state
            .environment_name()
            .filter(|_| destinations.len() > 1)
        {
            event::status(format!("environment {name}"));
        }
        let mut realized = realize(inputs, &active.plan, executor)?;
        if let Some(earlier) = by_jobs.next() {
            realized.built.extend(earlier.built);
            realized.downloaded.extend(earlier.downloaded);
        }
        reports.push(add_to_environment(
            destination,
            &active.plan,
            &realized,
            is_exact,
        )?);
    }
    Ok(reports)
}

fn realize(inputs: &Inputs, plan: &Plan, executor: &Executor) -> Result<Realized> {
    let mut builder = inputs.builder()?;
    match executor {
        Executor::Local { may_build, timings } => {
            announce(inputs.state, &builder, plan)?;
            builder.may_build = *may_build;
            builder.timings = timings.clone();
        }
        // The jobs have built all that was missing.
        Executor::Slurm(_) => builder.may_build = false,
    }
    builder.realize(plan, plan.requested.clone())
}

/// What happened to one plan's packages before and in Slurm's jobs.
struct ByJobs {
    built: Vec<NodeId>,
    downloaded: Vec<NodeId>,
}

/// The plans of one root are submitted together, so that they share their jobs.
fn build_through_slurm(client: &Client, plans: &[ActivePlan]) -> Result<Vec<ByJobs>> {
    let mut outcomes = Vec::new();
    for plans in plans.chunk_by(|a, b| a.inputs.state.settings.root == b.inputs.state.settings.root)
    {
        let state = plans[0].inputs.state;
        let mut downloads = Vec::new();
        for ActivePlan { inputs, plan, .. } in plans {
            let builder = inputs.builder()?;
            announce(inputs.state, &builder, plan)?;
            downloads.push(slurm::fetch(&builder, plan)?);
        }
        let mut work = Vec::new();
        for ActivePlan {
            inputs,
            request,
            plan,
            ..
        } in plans.iter()
        {
            let mut handoff = Handoff::new(inputs, request, plan);
            // The default root may be another folder on a compute node.
            handoff.config.settings.root = Some(state.root()?.path().to_owned());
            work.push(slurm::Work {
                plan,
                command: Handoff::command("slurm-job")?,
                input: handoff.to_line()?,
            });
        }
        let cpus = state.settings.jobs.map(usize::from);
        let mut built_keys =
            slurm::build(client, state.root()?, &work, cpus, state.settings.verbose)?;
        for (ActivePlan { plan, .. }, downloaded) in plans.iter().zip(downloads) {
            // What plans share counts for the first, as it does without Slurm.
            let built = plan
                .ids()
                .filter(|id| built_keys.remove(&plan.nodes[*id].key));
            outcomes.push(ByJobs {
                built: built.collect(),
                downloaded,
            });
        }
    }
    Ok(outcomes)
}

/// Warns of faulty builds in the caches, and names the untested packages that this root lacks.
fn announce(state: &State, builder: &Builder, plan: &Plan) -> Result<()> {
    let store = state.store()?;
    faulty::warn_of_caches(&builder.caches, plan);
    let mut untested = Vec::new();
    for node in plan.nodes.iter() {
        if node.package.is_untested() && matches!(store.record(node.key), Ok(None)) {
            untested.push(&node.package);
        }
    }
    if !untested.is_empty() {
        event::note(format!(
            "untested, since this project has never built them: {}",
            listed(untested)
        ));
    }
    Ok(())
}

fn add_to_environment(
    destination: &Destination,
    plan: &Plan,
    realized: &Realized,
    is_exact: bool,
) -> Result<Report> {
    let Destination {
        inputs,
        environment,
        ..
    } = destination;
    // A plan with an unpinned source has no lock. It can still be installed, but not repaired.
    let lock = plan
        .lock_file(&inputs.config)
        .and_then(|lock| lock.text())
        .ok();
    let changed = environment.install(
        inputs.state.store()?,
        plan,
        &realized.outputs,
        lock.as_deref(),
        is_exact,
    )?;
    let mut status = Diagnostic::new(format!(
        "{} {} in {} (generation {})",
        if changed.is_new {
            "installed"
        } else {
            "up to date:"
        },
        listed(plan.requested.iter().map(|id| plan.package(*id))),
        environment.prefix.display(),
        changed.number
    ));
    let has_test = |id: NodeId| {
        let package = plan.package(id);
        package.external.is_none() && package.recipe.as_ref().is_some_and(|it| it.test.is_some())
    };
    if plan.installed().into_iter().any(has_test) {
        let mut test = inputs.config.command("test");
        let usual = inputs.state.environment(None);
        if !usual.is_ok_and(|usual| usual.prefix == environment.prefix) {
            test = test.flag("prefix", environment.prefix.display());
        }
        status = status.hint(Hint::run("next, on a machine with the GPUs: {}", test));
    }
    event::status(status);
    let names = |ids: &[NodeId]| {
        ids.iter()
            .map(|id| plan.package(*id).name.clone())
            .collect()
    };
    Ok(Report {
        prefix: environment.prefix.clone(),
        generation: changed.number,
        gpu_targets: plan.gpu_targets.clone(),
        built: names(&realized.built),
        downloaded: names(&realized.downloaded),
    })
}
