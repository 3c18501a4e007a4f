use super::{
    Session,
    matrix::{self, Variant},
    options::{Packages, Prefix},
    output, slurm_job,
};
use crate::{
    builder::slurm::{self, Client, SbatchOption, Work},
    builder::{Builder, Realized},
    environment::Environment,
    event,
    gpu::Targets,
    plan::{Plan, Request},
    recipe::schema::Status,
    root::lock::Lock,
    store::Store,
    text::listed,
};
use anyhow::Result;
use serde_json::{Value, json};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packages: Packages,
    #[command(flatten)]
    prefix: Prefix,
    /// Fail rather than build what no cache has
    #[arg(long)]
    no_build: bool,
    /// Install for this set of GPUs at PREFIX-TARGETS; repeat it for each set
    #[arg(long, value_name = "LIST", value_parser = matrix::parse_set)]
    matrix: Vec<Targets>,
    /// Build each package in a Slurm job with -j CPUs, or up to 8; run it again to reattach
    #[arg(long, conflicts_with = "no_build")]
    slurm: bool,
    /// Pass an option to sbatch, as in --sbatch=--time=2:00:00; repeatable
    #[arg(
        long,
        value_name = "OPTION",
        requires = "slurm",
        allow_hyphen_values = true
    )]
    sbatch: Vec<SbatchOption>,
    /// Write an HTML chart of packages, phases and memory [default: rocbuild-timings.html]
    #[arg(long, value_name = "FILE", require_equals = true, conflicts_with_all = ["slurm", "matrix"])]
    timings: Option<Option<PathBuf>>,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let (environment, request) = (args.prefix.environment(session)?, args.packages.request());
    let client = args
        .slurm
        .then(|| Client::find(&session.machine, &args.sbatch))
        .transpose()?;
    let here = |session: &Session, environment: &Environment| {
        session.work_on(&request, |plan| {
            // A prefix that cannot be used should show now, not after the build.
            drop(environment.lock()?);
            note_untried(session, plan)?;
            let timings = args
                .timings
                .clone()
                .map(|file| file.unwrap_or("rocbuild-timings.html".into()));
            let builder = Builder {
                may_build: !args.no_build,
                timings,
                ..session.builder()?
            };
            install(
                session,
                environment,
                plan,
                &builder.realize(plan, plan.requested.clone())?,
            )
        })
    };
    let data = match (client, args.matrix.is_empty()) {
        (None, true) => here(session, &environment)?,
        (Some(client), true) => {
            // Detected targets are planned as named ones, as the jobs will get them.
            let variant = matrix::for_targets(session, &session.plan(&request)?.gpu_targets);
            let variants = [Variant {
                session: variant,
                environment,
            }];
            through_slurm(session, &client, &variants, &request)?.remove(0)
        }
        (client, false) => {
            let variants = matrix::variants(session, &environment, &args.matrix)?;
            let installed = match client {
                Some(client) => through_slurm(session, &client, &variants, &request)?,
                None => {
                    let _lock = begin(session, &variants, &request)?;
                    let each = variants.iter().map(|it| here(&it.session, &it.environment));
                    each.collect::<Result<_>>()?
                }
            };
            json!({ "environments": installed })
        }
    };
    output::either(session, &data, "")
}

/// Finds a bad plan or prefix before any build, and keeps `gc` from what the variants share.
fn begin(session: &Session, variants: &[Variant], request: &Request) -> Result<Lock> {
    variants
        .iter()
        .try_for_each(|variant| variant.session.plan(request).map(drop))?;
    let lock = session.root()?.begin_work()?;
    variants
        .iter()
        .try_for_each(|variant| variant.environment.lock().map(drop))?;
    Ok(lock)
}

fn through_slurm(
    session: &Session,
    client: &Client,
    variants: &[Variant],
    request: &Request,
) -> Result<Vec<Value>> {
    let _lock = begin(session, variants, request)?;
    let (mut fetched, mut work) = (Vec::new(), Vec::new());
    for Variant { session, .. } in variants {
        let downloaded = session.work_on(request, |plan| {
            note_untried(session, plan)?;
            slurm::fetch(&session.builder()?, plan)
        })?;
        // Fetching may have changed the origin of sources.
        fetched.push((session.plan(request)?, downloaded));
    }
    for (variant, (plan, _)) in variants.iter().zip(&fetched) {
        work.push(Work {
            plan,
            command: slurm_job::command(&variant.session, request, plan)?,
            input: String::new(),
        });
    }
    let cpus = session.options.jobs.map(usize::from);
    let mut keys = slurm::build(client, session.root()?, &work, cpus)?;
    let mut installed = Vec::new();
    for (
        Variant {
            session,
            environment,
        },
        (plan, downloaded),
    ) in variants.iter().zip(fetched)
    {
        let builder = Builder {
            may_build: false,
            ..session.builder()?
        };
        let mut realized = builder.realize(&plan, plan.requested.clone())?;
        // What sets share counts for the first, as it does without Slurm.
        realized
            .built
            .extend((0..plan.nodes.len()).filter(|at| keys.remove(&plan.nodes[*at].key)));
        realized.downloaded.extend(downloaded);
        installed.push(install(session, environment, &plan, &realized)?);
    }
    Ok(installed)
}

fn note_untried(session: &Session, plan: &Plan) -> Result<()> {
    let store = Store {
        root: session.root()?,
    };
    let untried = plan
        .nodes
        .iter()
        .filter(|node| node.package.status == Some(Status::Written));
    let untried: Vec<_> = untried
        .filter(|node| matches!(store.record(node.key), Ok(None)))
        .collect();
    if !untried.is_empty() {
        let names = listed(untried.iter().map(|node| &node.package));
        event::note(format!(
            "written from upstream facts and never built by this project: {names}"
        ));
    }
    Ok(())
}

/// Puts the outputs in the environment, and returns what `--json` says of it.
fn install(
    session: &Session,
    environment: &Environment,
    plan: &Plan,
    realized: &Realized,
) -> Result<Value> {
    let store = Store {
        root: session.root()?,
    };
    let lock = session.lock_of(plan).and_then(|lock| lock.text()).ok();
    let crate::environment::Changed {
        number: generation,
        is_new,
    } = environment.install(store, plan, &realized.outputs, lock.as_deref())?;

    let names = listed(
        plan.requested
            .iter()
            .map(|index| &plan.nodes[*index].package),
    );
    let (state, prefix) = (
        if is_new { "installed" } else { "up to date:" },
        &environment.prefix,
    );
    event::status(format!(
        "{state} {names} in {} (generation {generation})",
        prefix.display()
    ));
    let named = |nodes: &[usize]| {
        nodes
            .iter()
            .map(|index| &plan.nodes[*index].package.name)
            .collect::<Vec<_>>()
    };
    Ok(json!({
        "prefix": prefix.to_string_lossy(),
        "generation": generation,
        "gpu_targets": plan.gpu_targets,
        "built": named(&realized.built),
        "downloaded": named(&realized.downloaded),
    }))
}
