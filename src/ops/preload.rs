//! `run --for`: the variables that give a consumer an environment's libraries.

use super::state::State;
use crate::{
    audit::{
        self, Ahead, Consumer,
        arrangement::{Replacement, arrange},
        frameworks::Frameworks,
        rebuild,
    },
    config::profile::Profiles,
    diagnostic::{Diagnose, Diagnostic, event, rocbuild},
    digest::Digest,
    elf::{self, alias},
    environment::{
        Environment,
        activation::{Activation, LIBRARY_PATH},
    },
    files,
    host::Machine,
    text::listed,
};
use anyhow::{Context, Result, bail, ensure};
use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    process::Command,
};

/// A command whose process has the requested packages' libraries, on one HIP runtime.
pub fn command(
    state: &State,
    environment: &Environment,
    path: &Path,
    program: &OsStr,
) -> Result<Command> {
    let consumer = Consumer::read(path, &state.machine)?;
    let (libraries, packages) = replacements(state, environment, &consumer)?;
    // An environment whose module the caller has loaded is no part of the consumer.
    let outside = state.machine.without_own_environments();
    let arrangement = arrange(&consumer, &libraries, &outside)?;
    if let Some(misfit) = arrangement.misfit {
        let package = &packages[&misfit.library];
        let mut install = rocbuild("install")
            .argument(package)
            .flag("for", path.display())
            .flag("prefix", environment.prefix.display());
        let targets = &environment.open()?.generation.packages[package].gpu_targets;
        if !targets.is_empty() {
            install = install.flag("gpu", targets.join(","));
        }
        let settings = &state.settings;
        let profiles = Profiles::new(&settings.profile_folders, &settings.recipe_folders)?;
        let hint = rebuild::hint(
            install,
            misfit.cause,
            &misfit.runtime,
            state.catalog()?,
            &profiles,
        );
        bail!(Diagnostic::new(misfit.detail).hint(hint));
    }
    let mut command = Command::new(program);
    let activation = environment.activation()?;
    // A program that was built in this environment has the environment's runtime as its own.
    let tree = files::resolve(&environment.prefix);
    let is_foreign = |runtime: &Path| !files::resolve(runtime).starts_with(&tree);
    if arrangement.runtime.as_deref().is_some_and(is_foreign) {
        activate_but_for_runtime(
            &mut command,
            activation,
            &environment.prefix,
            &state.machine,
        );
    } else {
        command.envs(activation.values(|name| state.machine.variable(name).cloned()));
    }
    let mut entries = preloads(&arrangement.ahead, &state.machine)?;
    entries.extend(state.machine.variable("LD_PRELOAD").cloned());
    command.env("LD_PRELOAD", entries.join(OsStr::new(":")));
    Ok(command)
}

/// The libraries of the requested packages that the consumer uses, and the package of each family.
fn replacements(
    state: &State,
    environment: &Environment,
    consumer: &Consumer,
) -> Result<(Vec<Replacement>, BTreeMap<String, String>)> {
    let current = environment.open()?;
    let generation = current.generation;
    // In the store, a library has none of its dependencies beside it.
    let folder = environment.tree(current.number).join("lib");
    let (mut libraries, mut packages) = (Vec::new(), BTreeMap::new());
    for (package, output) in generation.outputs(state.store()?)? {
        if !generation.requested.contains(package) {
            continue;
        }
        let recipe = state.catalog()?.get(package).ok();
        let api = recipe.as_ref().and_then(|recipe| recipe.api.as_ref());
        let prefixes = api.map_or(&[][..], |api| &api.symbol_prefixes);
        for library in audit::shared_libraries(&output.tree)? {
            let name = files::name_of(&library);
            if consumer.uses(&audit::family(&name)) {
                let library = Replacement::open(&folder.join(name), prefixes)?;
                packages.insert(library.family(), package.to_owned());
                libraries.push(library);
            }
        }
    }
    ensure!(
        !libraries.is_empty(),
        diagnostic!(
            "{} links to no library of {}",
            consumer.path.display(),
            listed(&generation.requested)
        )
        .hint("name the framework's library or its virtual environment, or leave --for out")
    );
    Frameworks::known().keep_replacing(&mut libraries, Replacement::family);
    for library in packages.keys() {
        if libraries.iter().all(|it| it.family() != *library) {
            event::note(format!("{library} is the consumer's own, if it has one"));
        }
    }
    Ok((libraries, packages))
}

/// Sets the environment's variables, except those that would lead the consumer to the environment's
/// runtime. The caller may have loaded the environment's module, so those are also undone.
fn activate_but_for_runtime(
    command: &mut Command,
    mut activation: Activation,
    prefix: &Path,
    machine: &Machine,
) {
    let outside = machine.without_own_environments();
    activation.leave_out_libraries(prefix);
    let variables = Frameworks::known().runtime_variables.iter();
    for name in variables.map(String::as_str).chain([LIBRARY_PATH]) {
        activation.vars.remove(name);
        match outside.variable(name).filter(|value| *value != prefix) {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command.envs(activation.values(|name| match name {
        LIBRARY_PATH => outside.variable(name).cloned(),
        _ => machine.variable(name).cloned(),
    }));
}

/// The entries of LD_PRELOAD, which is the one setting that goes before a consumer's RPATH.
fn preloads(ahead: &Ahead, machine: &Machine) -> Result<Vec<OsString>> {
    let is_nameable = |path: &Path| !path.to_string_lossy().contains([' ', ':']);
    let mut entries = Vec::new();
    for file in &ahead.files {
        entries.push(match is_nameable(file) {
            true => file.clone(),
            false => through_link(file, &cache_folder(machine)?)?,
        });
    }
    let cpu = elf::machine(&files::map(&ahead.files[0])?).context("a library is not ELF")?;
    for it in &ahead.aliases {
        let content = alias::write(cpu, &it.name, &it.target)?;
        let name = format!("{}.so.{}", audit::family(&it.name), Digest::of(&content));
        let path = cache_folder(machine)?.join(name);
        if std::fs::read(&path).ok().as_ref() != Some(&content) {
            files::write_atomically(&path, content).or_diagnose(unusable_cache)?;
        }
        entries.push(path);
    }
    if let Some(path) = entries.iter().find(|path| !is_nameable(path)) {
        bail!(
            diagnostic!("LD_PRELOAD cannot name {}", path.display())
                .hint("set XDG_CACHE_HOME to a folder whose path has no space or colon")
        );
    }
    Ok(entries.into_iter().map(OsString::from).collect())
}

/// The root and the environment may be another user's, so these small files are in the caller's cache.
fn cache_folder(machine: &Machine) -> Result<PathBuf> {
    let of_home = || Some(Path::new(machine.variable("HOME")?).join(".cache"));
    let cache = machine.variable("XDG_CACHE_HOME").map(PathBuf::from);
    let cache = cache.or_else(of_home).or_diagnose(unusable_cache)?;
    Ok(std::path::absolute(cache.join("rocbuild/preload"))?)
}

fn unusable_cache() -> Diagnostic {
    diagnostic!("--for needs a cache folder, for the files that LD_PRELOAD names")
        .hint("set XDG_CACHE_HOME to a folder that you can write to")
}

/// Another path to `file`, through a link to its folder, so that its `$ORIGIN` still works.
fn through_link(file: &Path, cache: &Path) -> Result<PathBuf> {
    let folder = file.parent().unwrap_or(file);
    let link = cache.join(Digest::of(folder.as_os_str().as_encoded_bytes()).to_string());
    files::create_parent(&link).or_diagnose(unusable_cache)?;
    // The ranks of a job may all be making this link.
    if let Err(error) = fs_err::os::unix::fs::symlink(folder, &link)
        && !link.is_symlink()
    {
        return Err(unusable_cache().caused_by(error));
    }
    Ok(link.join(files::name_of(file)))
}
