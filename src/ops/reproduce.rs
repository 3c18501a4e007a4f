//! Builds packages again in other surroundings, and compares the bytes.

use super::{active_plan::ActivePlan, handoff::Handoff, inputs::Inputs};
use crate::{
    builder::Builder,
    diagnostic::{Diagnostic, Kind},
    host::child,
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

pub fn run(inputs: &Inputs, options: &Options) -> Result<Report> {
    let active = ActivePlan::begin(inputs, &options.request)?;
    let plan = &active.plan;
    let builder = Builder {
        from_scratch: true,
        ..inputs.builder()?
    };
    let rebuild = Rebuild::prepare(&builder, plan, subjects(plan, options))?;
    let mut handoff = Handoff::new(inputs, &options.request, plan);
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
pub fn second_build(inputs: &Inputs, options: &Options) -> Result<()> {
    let active = ActivePlan::begin(inputs, &options.request)?;
    let builder = Builder {
        from_scratch: true,
        another_date: true,
        // Equal bytes then also show that intercepting clang changed nothing.
        plain_clang: true,
        ..inputs.builder()?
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
pub fn run_diffoscope(inputs: &Inputs, trees: &[PathBuf; 2]) -> Result<()> {
    if let Some(diffoscope) = inputs.state.machine.program("diffoscope") {
        let options = ["--exclude-directory-metadata=recursive", "--text=-"].map(PathBuf::from);
        let command = child::command(diffoscope, options.iter().chain(trees));
        command.stdout_to_stderr().unchecked().run()?;
    }
    Ok(())
}
