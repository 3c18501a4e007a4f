//! Builds what is missing, and puts it in an environment.

use super::{context::Context, handoff::Handoff, planning::ActivePlan};
use crate::{
    builder::{
        Builder, Realized,
        slurm::{self, Client, SbatchOption},
    },
    environment::Environment,
    event,
    gpu::Targets,
    plan::{NodeId, Plan, Request},
    recipe::schema::Status,
    root::Work,
    text::{listed, shell_word},
};
use anyhow::Result;
use serde::Serialize;
use std::path::PathBuf;

pub struct Options {
    pub request: Request,
    pub prefix: Option<PathBuf>,
    pub executor: Executor,
    /// Whether the environment loses the packages that the request does not need.
    pub is_exact: bool,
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

/// An environment to install into, and the configuration for it.
pub(super) struct Destination {
    pub context: Context,
    pub environment: Environment,
}

pub fn run(context: &Context, options: &Options) -> Result<Report> {
    let environment = context.environment(options.prefix.as_deref())?;
    let request = &options.request;
    match &options.executor {
        Executor::Local { may_build, timings } => {
            locally(context, &environment, options, *may_build, timings)
        }
        Executor::Slurm(sbatch) => {
            let client = Client::find(&context.machine, sbatch)?;
            // Detected targets are planned as named ones, since the jobs get them that way.
            let config = context
                .config
                .for_targets(&context.plan(request)?.gpu_targets);
            let context = Context::from_config(config)?;
            let destination = Destination {
                context,
                environment,
            };
            Ok(through_slurm(&client, &[destination], options)?.remove(0))
        }
    }
}

/// Installs the same packages into several environments, of which there is at least one.
pub(super) fn run_for_each(destinations: &[Destination], options: &Options) -> Result<Vec<Report>> {
    let request = &options.request;
    match &options.executor {
        Executor::Local { may_build, timings } => {
            let _root_lock = begin_all(destinations, request)?;
            let mut reports = Vec::new();
            for Destination {
                context,
                environment,
            } in destinations
            {
                reports.push(locally(context, environment, options, *may_build, timings)?);
            }
            Ok(reports)
        }
        Executor::Slurm(sbatch) => {
            let client = Client::find(&destinations[0].context.machine, sbatch)?;
            through_slurm(&client, destinations, options)
        }
    }
}

fn locally(
    context: &Context,
    environment: &Environment,
    options: &Options,
    may_build: bool,
    timings: &Option<PathBuf>,
) -> Result<Report> {
    let install = |plan: &Plan| {
        // A prefix that cannot be used should show now, not after the build.
        environment.lock()?;
        note_untested(context, plan)?;
        let builder = Builder {
            may_build,
            timings: timings.clone(),
            ..context.builder()?
        };
        let realized = builder.realize(plan, plan.requested.clone())?;
        add_to_environment(context, environment, plan, &realized, options.is_exact)
    };
    let active = ActivePlan::begin(context, &options.request)?;
    install(&active.plan).or_else(|error| install(&active.fall_back_to_upstream(error)?))
}

/// Finds a bad plan or prefix before any build, and keeps `gc` from what the destinations share.
fn begin_all(destinations: &[Destination], request: &Request) -> Result<Work> {
    for destination in destinations {
        destination.context.plan(request)?;
    }
    let root_lock = destinations[0].context.root()?.begin_work()?;
    for destination in destinations {
        destination.environment.lock()?;
    }
    Ok(root_lock)
}

fn through_slurm(
    client: &Client,
    destinations: &[Destination],
    options: &Options,
) -> Result<Vec<Report>> {
    let request = &options.request;
    let _root_lock = begin_all(destinations, request)?;
    let mut fetched = Vec::new();
    for destination in destinations {
        fetched.push(fetch_for_slurm(&destination.context, request)?);
    }
    let first = &destinations[0].context;
    let root = first.root()?;
    let mut work = Vec::new();
    for (destination, Fetched { plan, .. }) in destinations.iter().zip(&fetched) {
        let mut handoff = Handoff::new(&destination.context.config, request, plan);
        // The default root may be another folder on a compute node.
        handoff.config.settings.root = Some(root.path().to_owned());
        work.push(slurm::Work {
            plan,
            command: Handoff::command("slurm-job")?,
            input: handoff.to_line()?,
        });
    }
    let cpus = first.settings().jobs.map(usize::from);
    let mut built_keys = slurm::build(client, root, &work, cpus)?;

    let mut reports = Vec::new();
    for (
        Destination {
            context,
            environment,
        },
        Fetched { plan, downloaded },
    ) in destinations.iter().zip(fetched)
    {
        let builder = Builder {
            may_build: false,
            ..context.builder()?
        };
        let mut realized = builder.realize(&plan, plan.requested.clone())?;
        for id in plan.ids() {
            // What destinations share counts for the first, as it does without Slurm.
            if built_keys.remove(&plan.nodes[id].key) {
                realized.built.push(id);
            }
        }
        realized.downloaded.extend(downloaded);
        reports.push(add_to_environment(
            context,
            environment,
            &plan,
            &realized,
            options.is_exact,
        )?);
    }
    Ok(reports)
}

/// A plan whose sources are all in the root.
struct Fetched {
    plan: Plan,
    /// What caches supplied.
    downloaded: Vec<NodeId>,
}

fn fetch_for_slurm(context: &Context, request: &Request) -> Result<Fetched> {
    let fetch = |plan: &Plan| {
        note_untested(context, plan)?;
        slurm::fetch(&context.builder()?, plan)
    };
    let active = ActivePlan::begin(context, request)?;
    match fetch(&active.plan) {
        Ok(downloaded) => Ok(Fetched {
            plan: active.plan,
            downloaded,
        }),
        Err(error) => {
            let plan = active.fall_back_to_upstream(error)?;
            let downloaded = fetch(&plan)?;
            Ok(Fetched { plan, downloaded })
        }
    }
}

/// Names the untested packages that this root has not built either.
fn note_untested(context: &Context, plan: &Plan) -> Result<()> {
    let store = context.store()?;
    let mut untested = Vec::new();
    for node in plan.nodes.iter() {
        if node.package.status == Some(Status::Written)
            && matches!(store.record(node.key), Ok(None))
        {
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
    context: &Context,
    environment: &Environment,
    plan: &Plan,
    realized: &Realized,
    is_exact: bool,
) -> Result<Report> {
    // A plan with an unpinned source has no lock. It can still be installed, but not repaired.
    let lock = plan
        .lock_file(&context.config)
        .and_then(|lock| lock.text())
        .ok();
    let changed = environment.install(
        context.store()?,
        plan,
        &realized.outputs,
        lock.as_deref(),
        is_exact,
    )?;
    event::status(format!(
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
        let mut command = format!("rocbuild test{}", place_flags(context, environment));
        for folder in &context.flags.recipe_folders {
            command += &format!(" --recipes {}", shell_word(folder));
        }
        event::status(format!("next, on a machine with the GPUs: {command}"));
    }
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

/// The flags that lead another command to this environment.
fn place_flags(context: &Context, environment: &Environment) -> String {
    let is_default = context
        .environment(None)
        .is_ok_and(|default| default.prefix == environment.prefix);
    if let Some(name) = context
        .flags
        .environment
        .as_ref()
        .filter(|_| is_default && context.flags.project.is_none())
    {
        return format!(" --env {name}");
    }
    if is_default && context.flags.root.is_none() && context.flags.project.is_none() {
        return String::new();
    }
    format!(" --prefix {}", shell_word(&environment.prefix))
}
