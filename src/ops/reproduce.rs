//! Builds packages again in other surroundings, and compares the bytes.

use super::{context::Context, handoff::Handoff, planning::ActivePlan};
use crate::{
    builder::Builder,
    child,
    diagnostic::{Diagnostic, Kind},
    plan::{NodeId, Plan, Request},
    reproduce::{Rebuild, Verdict},
    text::listed,
};
use anyhow::Result;
use serde::Serialize;
use std::{collections::BTreeSet, num::NonZeroUsize, path::PathBuf};

pub struct Options {
    pub request: Request,
    /// Whether to rebuild the requested packages' dependencies too.
    pub dependencies: bool,
}

#[derive(Serialize)]
pub struct Report {
    pub packages: Vec<Verdict>,
}

impl Report {
    pub fn failure(&self) -> Option<Diagnostic> {
        let differing = self
            .packages
            .iter()
            .filter(|verdict| verdict.trees.is_some());
        let names: Vec<_> = differing.map(|verdict| &verdict.name).collect();
        if names.is_empty() {
            return None;
        }
        let failure = diagnostic!("not reproducible: {}", listed(names))
            .kind(Kind::CheckFailed)
            .hint("look for dates, random numbers, process ids and unsorted lists of files");
        Some(failure)
    }
}

pub fn run(context: &Context, options: &Options) -> Result<Report> {
    let reproduce = |plan: &Plan| build_twice(context, options, plan);
    let active = ActivePlan::begin(context, &options.request)?;
    reproduce(&active.plan).or_else(|error| reproduce(&active.fall_back_to_upstream(error)?))
}

fn build_twice(context: &Context, options: &Options, plan: &Plan) -> Result<Report> {
    let builder = Builder {
        from_scratch: true,
        ..context.builder()?
    };
    let rebuild = Rebuild::prepare(&builder, plan, subjects(plan, options))?;
    let mut handoff = Handoff::new(&context.config, &options.request, plan);
    handoff.config.settings.root = Some(rebuild.root().path().to_owned());
    // Another number of jobs shows an output that depends on the order of compiles.
    let jobs = if builder.jobs < 4 {
        builder.jobs + 1
    } else {
        builder.jobs - 1
    };
    handoff.config.settings.jobs = NonZeroUsize::new(jobs);
    let mut command = Handoff::command("second-build")?;
    if options.dependencies {
        command.push("--deps".into());
    }
    rebuild.run(command, handoff.to_line()?)?;
    Ok(Report {
        packages: rebuild.compare()?,
    })
}

/// What the second process does, in its own root.
pub fn second_build(context: &Context, options: &Options) -> Result<()> {
    let active = ActivePlan::begin(context, &options.request)?;
    let builder = Builder {
        from_scratch: true,
        another_date: true,
        ..context.builder()?
    };
    builder.realize(&active.plan, subjects(&active.plan, options))?;
    Ok(())
}

/// The packages that are built twice.
fn subjects(plan: &Plan, options: &Options) -> BTreeSet<NodeId> {
    plan.ids()
        .filter(|id| options.dependencies || plan.requested.contains(id))
        .filter(|id| plan.package(*id).external.is_none())
        .collect()
}

/// Has diffoscope, if it is installed, compare two trees on standard error.
pub fn run_diffoscope(context: &Context, trees: &[PathBuf; 2]) -> Result<()> {
    if let Some(diffoscope) = context.machine.program("diffoscope") {
        let options = ["--exclude-directory-metadata=recursive", "--text=-"].map(PathBuf::from);
        let command = child::command(diffoscope, options.iter().chain(trees));
        command.stdout_to_stderr().unchecked().run()?;
    }
    Ok(())
}
