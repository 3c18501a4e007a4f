//! A plan as a lock file.

use super::{
    graph::Plan,
    ingredients::{Ingredient, Ingredients},
    package::{Location, Package, Pattern, Source, Substitution},
};
use crate::{
    config::{
        Config,
        lock::{
            self, Difference, LockFile, LockedDependency, LockedPackage, LockedToolchain, Planned,
            recipe::{self, LockedRecipe},
        },
        overrides::{Override, PatchFile},
    },
    digest::Digest,
    gpu::Target,
    recipe::Recipe,
    text,
};
use anyhow::{Result, ensure};
use std::collections::BTreeMap;

impl Plan {
    /// `config` is the one that the plan was made with.
    pub fn lock_file(&self, config: &Config) -> Result<LockFile> {
        let replacements = config.profile.replace.iter();
        let mut externals = config.profile.externals.clone();
        externals.retain(|name, _| self.find(name).is_some());
        let requested = self.requested.iter().map(|id| self.package(*id));
        let mut lock = LockFile {
            format: lock::FORMAT,
            project: None,
            allow_untested_gpu: config.settings.allow_untested_gpu,
            rocm: config.settings.rocm.clone(),
            requested: requested.map(|package| package.name.clone()).collect(),
            origin: config.settings.sources.or(self.origin),
            gpu_targets: self.locked_targets(),
            gpu_is_fallback: false,
            max_glibcxx: config.profile.max_glibcxx.clone(),
            toolchain: self.toolchain,
            replace: replacements
                .map(|(name, by)| (name.clone(), by.value.clone()))
                .collect(),
            externals,
            packages: BTreeMap::new(),
            overrides: BTreeMap::new(),
            recipes: BTreeMap::new(),
            patches: BTreeMap::new(),
        };
        for package in self.packages() {
            add(&mut lock, package)?;
        }
        Ok(lock)
    }

    pub fn drift_from(&self, lock: &LockFile) -> Vec<Difference> {
        let by_name = BTreeMap::from_iter(self.packages().map(|it| (it.name.as_str(), it)));
        let packages = by_name
            .into_iter()
            .map(|(name, it)| (name, planned(it, &self.toolchain)));
        let mut targets = self.locked_targets();
        // Older releases locked the targets only for device code.
        if lock.gpu_targets.is_empty() && !self.has_device_code() {
            targets.clear();
        }
        lock.drift(self.toolchain, &targets, packages)
    }

    /// The GPU targets, if any file of the environment depends on them.
    pub fn locked_targets(&self) -> Vec<Target> {
        let installed = self.installed().into_iter().map(|id| self.package(id));
        let mut texts = installed
            .filter_map(exported_files)
            .flat_map(BTreeMap::values);
        match self.has_device_code() || texts.any(|text| text.contains("@GPU_TARGETS@")) {
            true => self.gpu_targets.iter().cloned().collect(),
            false => Vec::new(),
        }
    }
}

fn add(lock: &mut LockFile, package: &Package) -> Result<()> {
    let name = &package.name;
    ensure!(
        !package.is_unpinned(),
        diagnostic!("{package} is unpinned").hint(format!("pass `--pin {name}=COMMIT`"))
    );
    lock.packages
        .insert(name.clone(), entry(package, &lock.toolchain));
    if let Some(recipe) = &package.recipe {
        lock.recipes
            .insert(name.clone(), copy_of_recipe(package, recipe));
    }
    for patch in package.recipes_patches() {
        let file = PatchFile {
            name: patch.name.clone(),
            text: patch.text.clone(),
        };
        lock.patches.entry(name.clone()).or_default().push(file);
    }
    if package.overrides != Override::default() {
        lock.overrides
            .insert(name.clone(), package.overrides.clone());
    }
    Ok(())
}

pub(super) fn planned(package: &Package, toolchain: &LockedToolchain) -> Planned {
    Planned {
        entry: entry(package, toolchain),
        exported_files: exported_files(package).cloned().unwrap_or_default(),
    }
}

/// An external adds no file to an environment.
fn exported_files(package: &Package) -> Option<&BTreeMap<String, String>> {
    let recipe = package.recipe.as_ref()?;
    package.external.is_none().then_some(&recipe.export.files)
}

/// The package's entry in a lock's list of packages.
fn entry(package: &Package, toolchain: &LockedToolchain) -> LockedPackage {
    // The lock states the first four in full, and a change to one should show only there.
    let rest = Ingredients::of(package, toolchain).without(&[
        Ingredient::Version,
        Ingredient::Sources,
        Ingredient::Toolchain,
        Ingredient::GpuTargets,
        // Older locks lack this one, so it has a key of its own.
        Ingredient::ExternalOtherFiles,
        // It follows from the rest, and older locks lack it.
        Ingredient::EditRules,
    ]);
    let dependency = |(name, kind): &(String, _)| LockedDependency {
        name: name.clone(),
        kind: *kind,
    };
    LockedPackage {
        version: package.version.clone(),
        recipe: Digest::of_value(&(rest, &package.exports)),
        installed_files: (package.external.as_ref())
            .map(|external| Digest::of_value(&(external.fingerprint, external.other_files))),
        dependencies: package.depends.iter().map(dependency).collect(),
        pin: package.pin.clone(),
        options: package.options.clone(),
        sources: package.sources.iter().cloned().map(shareable).collect(),
    }
}

/// Drops what only this machine should know of a source: a password, or a folder's path.
fn shareable(mut source: Source) -> Source {
    match &mut source.location {
        Location::Url { url, .. } | Location::Commit { url, .. } | Location::Branch { url, .. } => {
            *url = text::without_passwords(url).into_owned()
        }
        Location::Folder { path, excluded, .. } => (*path, *excluded) = Default::default(),
        Location::Debian { .. } => {}
    }
    source
}

fn copy_of_recipe(package: &Package, recipe: &Recipe) -> LockedRecipe {
    let Package {
        steps,
        exports,
        checks,
        resources,
        ..
    } = package;
    let mebibytes = |bytes: u64| Some((bytes >> 20) as u32).filter(|size| *size > 0);
    let sizes = recipe::Resources {
        job_mib: mebibytes(resources.usage.job_bytes),
        link_mib: mebibytes(resources.usage.link_bytes),
        disk_mib: mebibytes(resources.disk_bytes),
    };
    let patches = package.recipes_patches().map(|patch| patch.name.clone());
    LockedRecipe {
        package: recipe::About {
            name: package.name.clone(),
            summary: recipe.package.summary.clone(),
            license: recipe.package.license.clone(),
            homepage: recipe.package.homepage.clone(),
        },
        build: recipe::Build {
            system: Some(steps.system),
            subdir: steps.subdir.clone(),
            flags: steps.flags[..steps.flags.len() - package.overrides.flags.len()].to_vec(),
            compiler: steps.compiler.clone(),
            env: steps.env.clone(),
            before: steps.before.clone(),
            script: steps.script.clone(),
            test: steps.test.clone(),
            after: steps.after.clone(),
        },
        export: recipe::Export {
            vars: exports.vars.clone(),
            paths: exports.paths.clone(),
            prefixes: exports.prefixes.clone(),
            files: recipe.export.files.clone(),
        },
        check: recipe::Check {
            files: checks.files.clone(),
            commands: checks.commands.clone(),
            device_code: checks.device_code.clone(),
            host_libraries: checks.host_libraries.clone(),
            foreign: checks.foreign.clone(),
        },
        patch: patches.map(|file| recipe::Patch { file }).collect(),
        substitute: package.substitutions.iter().map(substitute).collect(),
        resources: Vec::from_iter(Some(sizes).filter(|it| *it != Default::default())),
        gpu: package.gpu_targets.as_ref().map(|_| recipe::Gpu {}),
    }
}

fn substitute(entry: &Substitution) -> recipe::Substitute {
    let (find, regex) = match &entry.pattern {
        Pattern::Literal(text) => (Some(text.clone()), None),
        Pattern::Regex(text) => (None, Some(text.clone())),
    };
    recipe::Substitute {
        files: entry.files.clone(),
        find,
        regex,
        replace: entry.replace.clone(),
    }
}
