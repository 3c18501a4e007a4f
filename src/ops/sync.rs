//! Makes the project's environments hold exactly what the file and its locks say.

use super::{
    context::Context,
    install::{self, Executor},
    lock,
};
use crate::{
    config::{Settings, Taken, lock::LockFile, project::FILE_NAME},
    diagnostic::Kind,
    event,
    plan::{Plan, Request},
};
use anyhow::{Result, bail, ensure};
use serde::Serialize;
use std::collections::BTreeMap;

pub struct Options {
    /// The environments; none for all.
    pub names: Vec<String>,
    pub executor: Executor,
}

#[derive(Serialize)]
pub struct Report {
    pub environments: Vec<Synced>,
}

#[derive(Serialize)]
pub struct Synced {
    /// Absent if the project has no named environments.
    pub environment: Option<String>,
    #[serde(flatten)]
    pub installed: install::Report,
}

pub fn run(context: &Context, options: &Options) -> Result<Report> {
    let mut named = Vec::new();
    let with_environment = |environment| {
        Context::new(Settings {
            environment,
            ..context.flags.clone()
        })
    };
    for name in context.flags.environment.iter().chain(&options.names) {
        named.push(with_environment(Some(name.clone()))?);
    }
    if named.is_empty() {
        named = context.for_each_environment()?;
    } else {
        // One environment would empty another that has its prefix, whichever of them is named.
        let unlocked = Settings {
            environment: None,
            locked: false,
            lock_file: None,
            ..context.flags.clone()
        };
        Context::new(unlocked)?.for_each_environment()?;
    }
    let contexts = match named.as_slice() {
        [] => vec![context],
        all => all.iter().collect(),
    };
    // A mistake in any environment shows before one is changed.
    let planned: Vec<_> = contexts
        .iter()
        .map(|context| plan(context))
        .collect::<Result<_>>()?;

    let mut environments = Vec::new();
    for (context, (request, plan)) in contexts.into_iter().zip(planned) {
        if let Some(name) = context.environment_name() {
            event::status(format!("environment {name}"));
        }
        if !context.settings().locked && !is_lock_current(context, &plan) {
            lock::write(context, &plan, true)?;
        }
        let options = install::Options {
            request,
            prefix: None,
            executor: options.executor.clone(),
            is_exact: true,
        };
        environments.push(Synced {
            environment: context.environment_name().map(String::from),
            installed: install::run(context, &options)?,
        });
    }
    Ok(Report { environments })
}

fn plan(context: &Context) -> Result<(Request, Plan)> {
    let Some(project) = &context.project else {
        bail!(
            diagnostic!("there is no {FILE_NAME} in this folder or above it")
                .kind(Kind::Usage)
                .hint("write one with `packages = [\"rccl\"]`, or name it with --project")
        );
    };
    if project.listing().is_none() {
        let layer = project.layers.last().expect("it has a top level");
        let error = diagnostic!("missing key `packages`").hint("add `packages = [\"rccl\"]`");
        return Err(layer.document.error_at(&[], error));
    }
    // Only `lock` may replace a lock that cannot be read.
    if context.config.lock.is_none() && context.lock_path().exists() {
        LockFile::read(&context.lock_path())?;
    }
    if let Some(lock) = context.config.lock.as_ref().filter(|lock| lock.is_enforced) {
        ensure!(
            lock.file.project.is_some(),
            diagnostic!(
                "{} was made from flags, and not from {} alone",
                lock.label,
                project.label
            )
            .kind(Kind::LockDrift)
            .hint(format!(
                "run `{}`, or use `install --locked`",
                context.renewal_command()
            ))
        );
    }
    context.environment(None)?.current()?;
    let request = context.complete(Request::default(), &BTreeMap::new())?;
    let plan = context.plan_quietly(&request)?;
    Ok((request, plan))
}

fn is_lock_current(context: &Context, plan: &Plan) -> bool {
    let is_followed = context
        .config
        .lock
        .as_ref()
        .is_some_and(|lock| lock.taken == Taken::Everything);
    is_followed && context.ensure_no_drift(plan).is_ok()
}
