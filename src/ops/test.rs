//! Runs the installed packages' tests on this machine, outside any sandbox.

use super::{activated, faulty, state::State};
use crate::{
    diagnostic::{Diagnostic, Kind, event},
    environment::{Environment, generation::Generation, origins::Origins},
    files,
    recipe::{self, Recipe, schema::Test},
    text::listed,
};
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::Stdio,
};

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

/// Each line of the tests goes to `show` as it comes, since a test that hangs never ends.
pub fn run(
    state: &State,
    prefix: Option<&Path>,
    show: &dyn Fn(&str) -> Result<()>,
) -> Result<Report> {
    let (environment, generation) = faulty::open_environment(state, prefix)?;
    activated::warn_of_hidden_libraries(state, &environment, &environment.activation()?, None);
    let catalog = state.catalog()?;
    let mut tests = Vec::new();
    for (name, member) in &generation.packages {
        if member.output.is_none() || !catalog.has(name) {
            continue;
        }
        let recipe = catalog.get(name)?;
        if let Some(test) = &recipe.test {
            tests.push(run_one(
                state,
                &environment,
                &generation,
                &recipe,
                test,
                show,
            )?);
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
    state: &State,
    environment: &Environment,
    generation: &Generation,
    recipe: &Recipe,
    test: &Test,
    show: &dyn Fn(&str) -> Result<()>,
) -> Result<Outcome> {
    let package = recipe.name();
    event::status(format!("testing {package}"));
    // Those who test a shared installation cannot write to its root.
    let folder = tempfile::tempdir()?;
    for name in &test.files {
        let path = files::inside(folder.path(), Path::new(name))?;
        files::write_atomically(&path, recipe.read_side_file("tests", name)?)?;
    }
    let mut command = activated::command(state, &environment.activation()?, "bash".as_ref());
    command
        .args(["-euo", "pipefail", "-c", &test.run])
        .current_dir(&folder)
        .env("PREFIX", &environment.prefix)
        .envs(package_variables(generation, package)?)
        .stdout(Stdio::piped());
    let mut script = command.spawn().context("cannot run bash")?;
    let mut output = String::new();
    for line in BufReader::new(script.stdout.take().expect("piped")).split(b'\n') {
        let line = format!("{}\n", String::from_utf8_lossy(&line?));
        show(&line)?;
        output += &line;
    }
    let passed = script.wait()?.success();
    show(&format!(
        "{package}: {}\n",
        if passed { "passed" } else { "FAILED" }
    ))?;
    Ok(Outcome {
        package: package.to_owned(),
        passed,
        output,
    })
}

/// What a recipe's script is told of its installed package, and of the others beside it.
pub(super) fn package_variables(
    generation: &Generation,
    package: &str,
) -> Result<Vec<(String, String)>> {
    let mut variables = Vec::new();
    for (name, member) in &generation.packages {
        variables.push((recipe::variable("VERSION", name), member.version.clone()));
    }
    if let Some(member) = generation.packages.get(package) {
        variables.push(("VERSION".into(), member.version.clone()));
        variables.push(("GPU_TARGETS".into(), member.gpu_targets.join(";")));
    }
    if let Some((_, locked)) = Origins::of(generation)?.get(package) {
        let options = locked.options.iter();
        variables.extend(
            options.map(|(name, value)| (recipe::variable("OPTION", name), value.for_build())),
        );
    }
    Ok(variables)
}
