//! The findings about the network: adapters, externals, and what recipes' scripts make of them.

use super::finding::{Finding, Level};
use crate::{
    diagnostic::{Diagnostic, Hint},
    environment::{Environment, generation::Generation},
    host::{
        LIBRARY_FOLDERS, loader,
        network::{self, Adapter, AdapterKind},
    },
    ops::{activated, inputs::Inputs, test::package_variables},
    text::listed,
};
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::{
    env::join_paths,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

pub fn findings(
    inputs: &Inputs,
    environment: Option<&(Environment, Generation)>,
) -> Result<Vec<Finding>> {
    let adapters = network::adapters(&inputs.state.machine);
    let mut findings = vec![
        Finding::new("adapters", Level::Warning, describe(&adapters)),
        Finding::new("externals", Level::Warning, externals(inputs)),
    ];
    let catalog = inputs.state.catalog()?;
    // `host libraries` reports a recipe that cannot be read.
    for recipe in catalog.readable() {
        for entry in &recipe.doctor {
            let script = recipe.read_side_file("doctor", &entry.script).map_err(|_| {
                anyhow!(
                    "{} names doctor/{}, which cannot be read",
                    recipe.name(),
                    entry.script
                )
            });
            let outcome = script
                .and_then(|script| run(inputs, environment, &adapters, recipe.name(), &script));
            findings.push(Finding::new(&entry.subject, Level::Warning, outcome));
        }
    }
    Ok(findings)
}

fn describe(adapters: &[Adapter]) -> Result<String> {
    let mut fast = adapters
        .iter()
        .filter(|adapter| adapter.kind != AdapterKind::Ip)
        .peekable();
    ensure!(
        fast.peek().is_none() || fast.any(|adapter| adapter.is_up),
        Diagnostic::new(listed(adapters))
            .hint("no fast port is active; check the cables and the subnet manager")
    );
    Ok(listed(adapters))
}

fn externals(inputs: &Inputs) -> Result<String> {
    let mut described = Vec::new();
    let mut are_all_there = true;
    for (name, external) in &inputs.config.profile.externals {
        let is_there = external.prefix.is_dir();
        are_all_there &= is_there;
        let place = if is_there { "in" } else { "is not in" };
        described.push(format!(
            "{name} {} {place} {}",
            external.version,
            external.prefix.display()
        ));
    }
    ensure!(
        are_all_there,
        Diagnostic::new(listed(described)).hint("correct its `prefix` in the profile")
    );
    Ok(listed(described))
}

fn run(
    inputs: &Inputs,
    environment: Option<&(Environment, Generation)>,
    adapters: &[Adapter],
    package: &str,
    script: &[u8],
) -> Result<String> {
    let mut prefixes: Vec<&Path> = Vec::from_iter(environment.map(|(it, _)| it.prefix.as_path()));
    let externals = inputs.config.profile.externals.values();
    prefixes.extend(externals.map(|external| external.prefix.as_path()));
    let mut libraries: Vec<PathBuf> = Vec::new();
    for prefix in &prefixes {
        libraries.extend(LIBRARY_FOLDERS.map(|folder| prefix.join(folder)));
    }
    libraries.extend(loader::folders(&inputs.state.machine));
    let mut programs: Vec<PathBuf> = prefixes.iter().map(|prefix| prefix.join("bin")).collect();
    programs.extend(
        inputs
            .state
            .machine
            .variable("PATH")
            .into_iter()
            .flat_map(std::env::split_paths),
    );
    let active = adapters.iter().filter(|adapter| adapter.is_up);
    let kinds: Vec<_> = active.map(|adapter| adapter.kind.name()).collect();

    let mut command = match environment {
        Some((environment, _)) => {
            activated::command(inputs.state, &environment.activation()?, "/bin/sh".as_ref())
        }
        None => Command::new("/bin/sh"),
    };
    // These names are common ones, and the caller's own values would mislead the script.
    command.env_remove("VERSION").env_remove("GPU_TARGETS");
    if let Some((_, generation)) = environment {
        command.envs(package_variables(generation, package)?);
    }
    let ended = command
        .args(["-c", &String::from_utf8_lossy(script).replace("\r\n", "\n")])
        .env("PATH", join_paths(programs)?)
        .env("LIBRARY_FOLDERS", join_paths(libraries)?)
        .env("ADAPTERS", kinds.join(" "))
        .env("SYSFS", inputs.state.machine.sysfs())
        .stdin(Stdio::null())
        .output()
        .context("cannot run /bin/sh")?;
    let output = String::from_utf8_lossy(&ended.stdout);
    if ended.status.success() {
        return Ok(output.lines().collect::<Vec<_>>().join("; "));
    }
    let errors = String::from_utf8_lossy(&ended.stderr);
    let mut lines = output.lines();
    let failure = format!("its script failed ({}) {}", ended.status, errors.trim());
    let mut finding = Diagnostic::new(lines.next().unwrap_or(failure.trim()));
    finding.hints.extend(lines.map(Hint::from));
    bail!(finding)
}
