//! Runs the installed packages' tests on this machine, outside any sandbox.

use super::{context::Context, run::activated};
use crate::{
    diagnostic::{Diagnostic, Kind},
    environment::{Environment, generation::Generation, origins::Origins},
    event::Task,
    files,
    recipe::{self, Recipe, schema::Test},
    text::listed,
};
use anyhow::{Context as _, Result, ensure};
use serde::Serialize;
use std::{path::Path, process::Stdio};

#[derive(Serialize)]
pub struct Report {
    pub tests: Vec<Outcome>,
}

#[derive(Serialize)]
pub struct Outcome {
    pub package: String,
    pub passed: bool,
    /// What the test printed on stdout.
    pub output: String,
}

impl Report {
    pub fn failure(&self) -> Option<Diagnostic> {
        let failed = self.tests.iter().filter(|test| !test.passed);
        let names: Vec<_> = failed.map(|test| &test.package).collect();
        if names.is_empty() {
            return None;
        }
        Some(diagnostic!("the test of {} failed", listed(names)).kind(Kind::CheckFailed))
    }
}

pub fn run(context: &Context, prefix: Option<&Path>) -> Result<Report> {
    let environment = context.environment(prefix)?;
    let generation = environment.open()?.generation;
    let catalog = context.catalog()?;
    let mut tests = Vec::new();
    for (name, member) in &generation.packages {
        if member.output.is_none() || !catalog.has(name) {
            continue;
        }
        let recipe = catalog.get(name)?;
        if let Some(test) = &recipe.test {
            tests.push(run_one(context, &environment, &generation, &recipe, test)?);
        }
    }
    ensure!(
        !tests.is_empty(),
        diagnostic!("no package in {} has a test", environment.prefix.display())
            .hint("a recipe states its test in `[test]`")
    );
    Ok(Report { tests })
}

fn run_one(
    context: &Context,
    environment: &Environment,
    generation: &Generation,
    recipe: &Recipe,
    test: &Test,
) -> Result<Outcome> {
    let package = recipe.name();
    let _task = Task::start(format!("testing {package}"));
    // Those who test a shared installation cannot write to its root.
    let folder = tempfile::tempdir()?;
    for name in &test.files {
        let path = files::inside(folder.path(), Path::new(name))?;
        files::write_atomically(&path, recipe.read_side_file("tests", name)?)?;
    }
    let mut command = activated(context, environment, "bash".as_ref())?;
    command
        .args(["-euo", "pipefail", "-c", &test.run])
        .current_dir(&folder)
        .env("PREFIX", &environment.prefix)
        .envs(option_variables(generation, package)?)
        .stderr(Stdio::inherit());
    let ended = command.output().context("cannot run bash")?;
    Ok(Outcome {
        package: package.to_owned(),
        passed: ended.status.success(),
        output: String::from_utf8_lossy(&ended.stdout).into_owned(),
    })
}

/// The options that a package was installed with.
fn option_variables(generation: &Generation, package: &str) -> Result<Vec<(String, String)>> {
    let origins = Origins::of(generation)?;
    let options = origins
        .get(package)
        .into_iter()
        .flat_map(|(_, locked)| &locked.options);
    Ok(options
        .map(|(name, value)| (recipe::option_variable(name), value.for_build()))
        .collect())
}
