//! Turns a recipe into a package, for the version and options chosen for it.

use super::{
    choose::{Choice, Chooser, Demand, Demands},
    package::{
        Checks, DependencyKind, Exports, Location, Package, Patch, Pattern, Source, Steps,
        Substitution, Usage,
    },
    scope::Scope,
};
use crate::{
    document::shorthand::Entry,
    gpu::Targets,
    recipe::{self, Origin, Template, schema},
};
use anyhow::{Result, bail};
use std::collections::BTreeMap;

/// Resolves one package, and adds what it asks of its dependencies to `demands`.
pub fn resolve(chooser: &Chooser, name: &str, demands: &mut Demands) -> Result<Package> {
    let choice = chooser.choose(name)?;
    let mut package = empty_package(&choice);
    let Some(recipe) = &choice.recipe else {
        return Ok(package);
    };
    let settings = chooser.options(recipe)?;
    let options = settings
        .iter()
        .map(|(key, (value, _))| (key.clone(), value.clone()))
        .collect();
    let mut scope = Scope {
        chooser,
        choice: &choice,
        recipe,
        options,
        origin: None,
    };
    if choice.external.is_some() {
        scope.origin = Some(Origin::Upstream);
        package.exports = Exports {
            prefixes: Vec::new(),
            ..exports(&scope)?
        };
        package.packaging = super::packaging::resolve(&scope)?;
        return Ok(package);
    }

    let release = &recipe.versions[&choice.version];
    package.status = release.status;
    package.sources = sources(&scope, release)?;
    let from_debian = package
        .sources
        .iter()
        .any(|s| matches!(s.location, Location::Debian { .. }));
    scope.origin = Some(if from_debian {
        Origin::Debian
    } else {
        Origin::Upstream
    });
    for (key, spec) in &recipe.options {
        let (value, by) = &settings[key];
        if !scope.holds(&spec.when)? && *value != spec.default {
            bail!(
                "{} sets {name}.{key}, which {package} does not offer here\nhint: the option needs `{}`",
                by.as_deref().unwrap_or_default(),
                spec.when
                    .as_ref()
                    .map(ToString::to_string)
                    .unwrap_or_default()
            );
        }
    }
    package.depends = dependencies(&scope, &package.to_string(), demands)?;
    // The planner fills these in, once it knows that any package needs them.
    package.gpu_targets = recipe.gpu.as_ref().map(|_| Targets::default());
    package.patches = patches(&scope)?;
    package.substitutions = substitutions(&scope)?;
    package.steps = steps(&scope)?;
    package.exports = exports(&scope)?;
    package.checks = checks(&scope)?;
    package.hints = hints(&scope)?;
    package.packaging = super::packaging::resolve(&scope)?;
    package.options = scope.options;
    Ok(package)
}

fn empty_package(choice: &Choice) -> Package {
    Package {
        name: choice.name.clone(),
        version: choice.version.clone(),
        recipe: choice.recipe.clone(),
        status: None,
        external: choice.external.clone(),
        options: BTreeMap::new(),
        sources: Vec::new(),
        depends: Vec::new(),
        gpu_targets: None,
        patches: Vec::new(),
        substitutions: Vec::new(),
        steps: Steps::default(),
        exports: Exports::default(),
        checks: Checks::default(),
        hints: Usage::default(),
        packaging: Default::default(),
    }
}

/// The entries whose conditions hold.
pub(super) fn active<'e, T>(
    scope: &Scope,
    entries: impl IntoIterator<Item = &'e T>,
    condition: impl Fn(&T) -> &Option<recipe::Condition>,
) -> Result<Vec<&'e T>> {
    let kept = |entry| Ok(scope.holds(condition(entry))?.then_some(entry));
    entries
        .into_iter()
        .map(kept)
        .filter_map(Result::transpose)
        .collect()
}

fn sources(scope: &Scope, release: &schema::Release) -> Result<Vec<Source>> {
    let resolve = |source: &schema::Source| {
        let upstream = upstream_location(scope, source);
        let prefers_debian = || scope.chooser.context.origin() == Origin::Debian;
        let (location, from) = match &source.debian {
            Some(debian) if upstream.is_none() || prefers_debian() => {
                let location = Location::Debian {
                    package: debian
                        .source
                        .clone()
                        .or(debian.binary.clone())
                        .expect("validated"),
                    binary: debian.binary.is_some(),
                    suite: debian.suite.clone(),
                    sha256: debian.sha256,
                };
                (location, debian.from.clone().or(source.from.clone()))
            }
            _ => (upstream.expect("validated"), source.from.clone()),
        };
        Source {
            location,
            from,
            into: source.into.clone(),
        }
    };
    Ok(active(scope, &release.sources, |source| &source.when)?
        .into_iter()
        .map(resolve)
        .collect())
}

fn upstream_location(scope: &Scope, source: &schema::Source) -> Option<Location> {
    if let (Some(url), Some(sha256)) = (&source.url, source.sha256) {
        return Some(Location::Url {
            url: url.clone(),
            sha256,
        });
    }
    let url = source.git.clone()?;
    let commit = source
        .commit
        .as_deref()
        .or(scope.chooser.pin(&scope.choice.name));
    Some(match commit.map(str::to_lowercase) {
        Some(commit) => Location::Commit {
            url,
            commit,
            tree_sha256: source.tree_sha256,
        },
        None => Location::Branch {
            url,
            branch: source.branch.clone()?,
        },
    })
}

fn dependencies(
    scope: &Scope,
    requester: &str,
    demands: &mut Demands,
) -> Result<Vec<(String, DependencyKind)>> {
    let (chooser, depends) = (scope.chooser, &scope.recipe.depends);
    let mut kinds = BTreeMap::new();
    for (entries, kind) in [
        (&depends.build, DependencyKind::Build),
        (&depends.dev, DependencyKind::Dev),
        (&depends.run, DependencyKind::Run),
    ] {
        for dependency in active(scope, entries, |entry| &entry.when)? {
            let name = chooser.provider(&dependency.name);
            if !chooser.knows(name) {
                let unknown = chooser.context.catalog.unknown(name);
                let message = format!("{requester} depends on {name}, but {unknown}");
                return Err(scope.recipe.error_on(&dependency.name, message));
            }
            kinds.insert(name.to_owned(), kind);
            if dependency.version.is_some() || !dependency.options.is_empty() {
                demands.entry(name.to_owned()).or_default().push(Demand {
                    by: requester.to_owned(),
                    version: dependency.version.clone(),
                    options: dependency.options.clone(),
                });
            }
        }
    }
    Ok(kinds.into_iter().collect())
}

fn patches(scope: &Scope) -> Result<Vec<Patch>> {
    let resolve = |patch: &schema::Patch| {
        let place = patch.place.clone().expect("set when parsed");
        let text = recipe::read_patch(&patch.file, &place)?;
        Ok(Patch {
            name: patch.file.clone(),
            text,
            why: patch.why.clone(),
            place,
        })
    };
    active(scope, &scope.recipe.patch, |patch| &patch.when)?
        .into_iter()
        .map(resolve)
        .collect()
}

fn substitutions(scope: &Scope) -> Result<Vec<Substitution>> {
    let resolve = |entry: &schema::Substitute| {
        let literal = entry.find.clone().map(Pattern::Literal);
        Ok(Substitution {
            files: entry.files.to_vec(),
            pattern: literal
                .or(entry.regex.clone().map(Pattern::Regex))
                .expect("validated"),
            replace: scope.bind(&entry.replace)?,
            why: entry.why.clone(),
            place: entry.place.clone().expect("set when parsed"),
        })
    };
    active(scope, &scope.recipe.substitute, |entry| &entry.when)?
        .into_iter()
        .map(resolve)
        .collect()
}

fn scripts(scope: &Scope, entries: &[Entry<schema::Script>]) -> Result<Vec<Template>> {
    active(scope, entries, |entry| &entry.when)?
        .iter()
        .map(|entry| scope.bind(&entry.run))
        .collect()
}

pub(super) fn variables(
    scope: &Scope,
    entries: &BTreeMap<String, Entry<schema::Variable>>,
) -> Result<BTreeMap<String, Template>> {
    let mut variables = BTreeMap::new();
    for (name, entry) in entries {
        if scope.holds(&entry.when)? {
            variables.insert(name.clone(), scope.bind(&entry.value)?);
        }
    }
    Ok(variables)
}

fn steps(scope: &Scope) -> Result<Steps> {
    let build = &scope.recipe.build;
    let flags = active(scope, &build.flags, |entry| &entry.when)?;
    let flags = flags
        .iter()
        .flat_map(|entry| entry.flags.iter())
        .map(|flag| scope.bind(flag));
    let mut steps = Steps {
        system: build.system.expect("validated"),
        subdir: build.subdir.clone(),
        flags: flags.collect::<Result<_>>()?,
        compiler: build
            .compiler
            .as_ref()
            .map(|compiler| scope.bind(compiler))
            .transpose()?,
        env: variables(scope, &build.env)?,
        before: scripts(scope, &build.before)?,
        script: scripts(scope, &build.script)?,
        after: scripts(scope, &build.after)?,
    };
    // Only the options that a script names, so that declaring a new one rebuilds nothing.
    let commands = scripts(scope, &scope.recipe.check.commands)?;
    let all = [&steps.before, &steps.script, &steps.after, &commands];
    let text: String = all.into_iter().flatten().map(Template::to_string).collect();
    for (name, value) in &scope.options {
        let variable = format!("OPTION_{}", name.to_uppercase().replace('-', "_"));
        if text.contains(&variable) {
            steps
                .env
                .insert(variable, Template::literal(value.for_build()));
        }
    }
    Ok(steps)
}

fn exports(scope: &Scope) -> Result<Exports> {
    let export = &scope.recipe.export;
    Ok(Exports {
        vars: variables(scope, &export.vars)?,
        paths: variables(scope, &export.paths)?,
        prefixes: export.prefixes.clone(),
    })
}

fn checks(scope: &Scope) -> Result<Checks> {
    let (check, context) = (&scope.recipe.check, scope.chooser.context);
    let files = |entries: &[Entry<schema::Files>]| -> Result<Vec<String>> {
        let entries = active(scope, entries, |entry| &entry.when)?;
        Ok(entries
            .iter()
            .flat_map(|entry| entry.files.to_vec())
            .collect())
    };
    Ok(Checks {
        files: files(&check.files)?,
        commands: scripts(scope, &check.commands)?,
        device_code: files(&check.device_code)?,
        host_libraries: check.host_libraries.clone(),
        foreign: check.foreign.clone(),
        max_glibcxx: context
            .profile
            .max_glibcxx
            .as_ref()
            .or(context.toolchain.max_glibcxx())
            .cloned(),
    })
}

fn hints(scope: &Scope) -> Result<Usage> {
    let entries = active(scope, &scope.recipe.resources, |entry| &entry.when)?;
    let last = |number: fn(&schema::Resources) -> Option<u32>| {
        entries.iter().rev().find_map(|entry| number(entry))
    };
    let bytes = |mebibytes: Option<u32>| u64::from(mebibytes.unwrap_or(0)) << 20;
    Ok(Usage {
        seconds: last(|entry| entry.seconds).map(f64::from),
        job_bytes: bytes(last(|entry| entry.job_mib)),
        link_bytes: bytes(last(|entry| entry.link_mib)),
    })
}
