//! Turns a recipe into a package, for the version and options chosen for it.

use super::{
    choose::{Choice, Chooser, Demand, Demands},
    credentials, overrides,
    package::{
        Bindings, Checks, DependencyKind, Exports, Location, Package, Patch, Pattern, Probe,
        Resources, Source, Steps, Substitution,
    },
    scope::Scope,
};
use crate::{
    config::overrides::Override,
    diagnostic::Hint,
    gpu::Targets,
    recipe::{self, Origin, Template, Value, Version, schema},
};
use anyhow::{Result, bail};
use std::collections::BTreeMap;

/// Resolves one package, and adds what it asks of its dependencies to `demands`.
pub fn resolve(chooser: &Chooser, choice: &Choice, demands: &mut Demands) -> Result<Package> {
    let name = &choice.name;
    let mut package = empty_package(choice);
    let Some(recipe) = &choice.recipe else {
        return Ok(package);
    };
    let mut scope = Scope {
        chooser,
        choice,
        recipe,
        bindings: Bindings {
            options: chooser.options(recipe, &choice.version)?,
            origin: None,
        },
    };
    if choice.external.is_some() {
        scope.bindings.origin = Some(Origin::Upstream);
        package.exports = exports(&scope)?;
        package.exports.prefixes.clear();
        if let Some(part) = chooser.installed_part(name) {
            let literal =
                |(name, value): (&String, &String)| (name.clone(), Template::literal(value));
            package.exports.vars.extend(part.vars.iter().map(literal));
            package.exports.paths.extend(part.paths.iter().map(literal));
        }
        package.bindings = scope.bindings;
        return Ok(package);
    }

    let release = &recipe.versions[&choice.version];
    let overrides = &chooser.request.overrides;
    let mut changes = overrides.get(name).cloned().unwrap_or_default();
    let written = scope.active(&release.sources, |source| &source.when)?;
    let has_branch = written.iter().any(|source| source.is_branch());
    package.pin = overrides::take_pin(&mut changes, has_branch, chooser.profile().pins.get(name))?;
    if changes.replaces_source() {
        // A commit or a checkout is upstream's tree, and not Debian's.
        scope.bindings.origin = Some(Origin::Upstream);
    }
    for written in scope.active(&release.sources, |source| &source.when)? {
        package.sources.push(source(&scope, written, &package.pin));
    }
    overrides::replace_source(&mut package, recipe, &changes)?;
    let origin = scope.bindings.origin.unwrap_or(origin_of(&package.sources));
    scope.bindings.origin = Some(origin);
    package.status = match release.built_from {
        Some(built_from) if built_from != origin => Some(schema::Status::Untested),
        _ => release.status,
    };
    keep_offered(&mut scope, &package)?;
    ensure_no_conflict(&scope, &package)?;
    package.depends = dependencies(&scope, &package.to_string(), demands)?;
    if recipe.gpu.is_some() {
        // The planner fills these in, once it knows that any package needs them.
        package.gpu_targets = Some(Targets::default());
    }
    package.patches = patches(&scope)?;
    package.substitutions = substitutions(&scope)?;
    package.steps = steps(&scope)?;
    package.exports = exports(&scope)?;
    package.checks = checks(&scope)?;
    package.resources = resources(&scope)?;
    package.probes = probes(&scope)?;
    package.pure_tools = recipe.build.pure_tools.clone();
    overrides::add_edits(&mut package, changes);
    for (key, option) in &scope.bindings.options {
        if has_option(&choice.version, &recipe.options[key]) {
            package.options.insert(key.clone(), option.value.clone());
        }
    }
    credentials::ensure_none(&package)?;
    package.bindings = scope.bindings;
    Ok(package)
}

fn empty_package(choice: &Choice) -> Package {
    Package {
        name: choice.name.clone(),
        version: choice.version.clone(),
        recipe: choice.recipe.clone(),
        has_locked_recipe: choice.has_locked_recipe,
        status: None,
        explanation: choice.explanation.clone(),
        external: choice.external.clone(),
        options: BTreeMap::new(),
        sources: Vec::new(),
        pin: None,
        depends: Vec::new(),
        gpu_targets: None,
        patches: Vec::new(),
        substitutions: Vec::new(),
        steps: Steps::default(),
        exports: Exports::default(),
        checks: Checks::default(),
        resources: Resources::default(),
        probes: Vec::new(),
        pure_tools: Vec::new(),
        bindings: Bindings::default(),
        overrides: Override::default(),
    }
}

fn has_option(version: &Version, spec: &schema::OptionSpec) -> bool {
    spec.since
        .as_ref()
        .is_none_or(|since| version.compare_to_pattern(since).is_ge())
}

/// An option that is not offered must keep its default.
fn keep_offered(scope: &mut Scope, package: &Package) -> Result<()> {
    let recipe = scope.recipe;
    for (key, spec) in &recipe.options {
        let unmet = match (&spec.since, &spec.when) {
            (Some(since), _) if !has_option(&package.version, spec) => {
                format!("version >= {since}")
            }
            (_, Some(condition)) if !scope.holds(&spec.when)? => condition.to_string(),
            _ => continue,
        };
        let option = scope
            .bindings
            .options
            .get_mut(key)
            .expect("the recipe's own option");
        let default = recipe
            .default_of(key, &package.version)
            .unwrap_or(&spec.default);
        if option.value != *default && !option.is_optional {
            let by = option.set_by.as_deref().unwrap_or_default();
            let name = &package.name;
            bail!(
                diagnostic!("{by} sets {name}.{key}, which {package} does not offer here")
                    .hint(format!("the option needs `{unmet}`"))
            );
        }
        option.value = default.clone();
    }
    Ok(())
}

fn ensure_no_conflict(scope: &Scope, package: &Package) -> Result<()> {
    for conflict in &scope.recipe.conflict {
        if scope.holds(&Some(conflict.when.clone()))? && !scope.chooser.is_describing {
            let mut error = diagnostic!("{package} cannot be built here: {}", conflict.why);
            if let Some(why) = &package.explanation {
                error = error.detail(format!("that version was taken since {why}"));
            }
            error.hints.extend(conflict.remedy.iter().map(Hint::from));
            bail!(error);
        }
    }
    Ok(())
}

fn origin_of(sources: &[Source]) -> Origin {
    let is_debian = |source: &Source| matches!(source.location, Location::Debian { .. });
    if sources.iter().any(is_debian) {
        Origin::Debian
    } else {
        Origin::Upstream
    }
}

fn source(scope: &Scope, written: &schema::Source, pin: &Option<String>) -> Source {
    let upstream = upstream_location(written, pin);
    let into = written.into.clone();
    if let Some(debian) = &written.debian
        && (upstream.is_none() || scope.origin() == Origin::Debian)
    {
        let location = Location::Debian {
            package: debian
                .source
                .clone()
                .or(debian.binary.clone())
                .expect("validated"),
            binary: debian.binary.is_some(),
            suite: debian.suite.clone(),
            sha256: written.debian_digest().expect("validated"),
        };
        let from = debian.from.clone().or(written.from.clone());
        return Source {
            location,
            from,
            into,
        };
    }
    Source {
        location: upstream.expect("validated"),
        from: written.from.clone(),
        into,
    }
}

fn upstream_location(source: &schema::Source, pin: &Option<String>) -> Option<Location> {
    if let (Some(url), Some(sha256)) = (&source.url, source.sha256) {
        let url = url.clone();
        return Some(Location::Url { url, sha256 });
    }
    let url = source.git.clone()?;
    Some(match source.commit.as_ref().or(pin.as_ref()) {
        Some(commit) => Location::Commit {
            url,
            commit: commit.to_lowercase(),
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
    dependent: &str,
    demands: &mut Demands,
) -> Result<Vec<(String, DependencyKind)>> {
    let chooser = scope.chooser;
    let depends = &scope.recipe.depends;
    let mut kinds = BTreeMap::new();
    // The strongest kind comes last, so that it wins for a package that is named twice.
    for (entries, kind) in [
        (&depends.build, DependencyKind::Build),
        (&depends.dev, DependencyKind::Dev),
        (&depends.run, DependencyKind::Run),
    ] {
        for dependency in scope.active(entries, |entry| &entry.when)? {
            let name = chooser.provider(&dependency.name);
            if !chooser.planner.knows(name) {
                let mut unknown = chooser.planner.catalog.unknown(name);
                unknown.message = format!("{dependent} depends on {name}, but {}", unknown.message);
                return Err(scope.recipe.error_on(&dependency.name, unknown));
            }
            kinds.insert(name.to_owned(), kind);
            if dependency.version.is_some() || !dependency.options.is_empty() {
                demands.entry(name.to_owned()).or_default().push(Demand {
                    by: dependent.to_owned(),
                    version: dependency.version.clone(),
                    options: dependency.options.clone(),
                });
            }
        }
    }
    Ok(kinds.into_iter().collect())
}

fn patches(scope: &Scope) -> Result<Vec<Patch>> {
    let mut patches = Vec::new();
    for patch in scope.active(&scope.recipe.patch, |patch| &patch.when)? {
        let place = patch.place.clone().expect("set when parsed");
        let text = match &patch.text {
            Some(text) => text.clone(),
            None => recipe::read_patch(&patch.file, &place)?,
        };
        patches.push(Patch {
            name: patch.file.clone(),
            text,
            why: patch.why.clone(),
            place: Some(place),
        });
    }
    Ok(patches)
}

fn substitutions(scope: &Scope) -> Result<Vec<Substitution>> {
    let mut substitutions = Vec::new();
    for entry in scope.active(&scope.recipe.substitute, |entry| &entry.when)? {
        let pattern = match &entry.find {
            Some(text) => Pattern::Literal(text.clone()),
            None => Pattern::Regex(entry.regex.clone().expect("validated")),
        };
        substitutions.push(Substitution {
            files: entry.files.to_vec(),
            pattern,
            replace: scope.bind(&entry.replace)?,
            why: entry.why.clone(),
            place: entry.place.clone().expect("set when parsed"),
        });
    }
    Ok(substitutions)
}

fn steps(scope: &Scope) -> Result<Steps> {
    let build = &scope.recipe.build;
    let subdirs = scope.active(&build.subdir, |folder| &folder.when)?;
    let mut steps = Steps {
        system: build.system.expect("validated"),
        subdir: subdirs.last().map(|folder| folder.path.clone()),
        flags: scope.flags(&build.flags)?,
        compiler: build
            .compiler
            .as_ref()
            .map(|compiler| scope.bind(compiler))
            .transpose()?,
        env: scope.variables(&build.env)?,
        before: scope.scripts(&build.before)?,
        script: scope.scripts(&build.script)?,
        test: scope.scripts(&build.test)?,
        after: scope.scripts(&build.after)?,
    };
    if scope.option(schema::RUN_TESTS) != Some(&Value::Boolean(true)) {
        steps.test.clear();
    }
    // Only the options that a script names become variables, so that a new option rebuilds nothing.
    let commands = scope.scripts(&scope.recipe.check.commands)?;
    let text: String = steps
        .scripts()
        .chain(&commands)
        .map(Template::to_string)
        .collect();
    for (name, option) in &scope.bindings.options {
        let variable = recipe::variable("OPTION", name);
        if text.contains(&variable) {
            steps
                .env
                .insert(variable, Template::literal(option.value.for_build()));
        }
    }
    Ok(steps)
}

fn exports(scope: &Scope) -> Result<Exports> {
    let export = &scope.recipe.export;
    Ok(Exports {
        vars: scope.variables(&export.vars)?,
        paths: scope.variables(&export.paths)?,
        prefixes: export.prefixes.clone(),
    })
}

fn checks(scope: &Scope) -> Result<Checks> {
    let check = &scope.recipe.check;
    let of_profile = scope.chooser.profile().max_glibcxx.as_ref();
    let of_toolchain = scope.chooser.planner.toolchain.max_glibcxx();
    Ok(Checks {
        files: scope.files(&check.files)?,
        commands: scope.scripts(&check.commands)?,
        device_code: scope.files(&check.device_code)?,
        host_libraries: check.host_libraries.clone(),
        foreign: check.foreign.clone(),
        max_glibcxx: of_profile.or(of_toolchain).cloned(),
    })
}

/// Later entries win, figure by figure.
fn resources(scope: &Scope) -> Result<Resources> {
    let mut resources = Resources::default();
    let bytes = |mebibytes: u32| u64::from(mebibytes) << 20;
    for entry in scope.active(&scope.recipe.resources, |entry| &entry.when)? {
        let usage = &mut resources.usage;
        usage.seconds = entry.seconds.map(f64::from).or(usage.seconds);
        usage.job_bytes = entry.job_mib.map_or(usage.job_bytes, bytes);
        usage.link_bytes = entry.link_mib.map_or(usage.link_bytes, bytes);
        resources.disk_bytes = entry.disk_mib.map_or(resources.disk_bytes, bytes);
        resources.download_bytes = entry.download_mib.map(bytes).or(resources.download_bytes);
        resources.output_bytes = entry.output_mib.map(bytes).or(resources.output_bytes);
        resources.remedy = entry.remedy.clone().or(resources.remedy);
    }
    Ok(resources)
}

fn probes(scope: &Scope) -> Result<Vec<Probe>> {
    let mut probes = Vec::new();
    for probe in scope.active(&scope.recipe.probe, |probe| &probe.when)? {
        probes.push(Probe {
            run: scope.bind(&probe.run)?,
            remedy: probe.remedy.clone(),
        });
    }
    Ok(probes)
}
