//! A plan as a lock file.

use super::{
    graph::{Node, Plan},
    ingredients::Ingredient,
    package::{Location, Package, Source},
    resolved_recipe,
};
use crate::{
    config::{
        Config,
        lock::{self, LockFile, LockedPackage},
        overrides::{Override, PatchFile},
    },
    digest::Digest,
    text,
};
use anyhow::{Result, bail};
use std::collections::BTreeMap;

impl Plan {
    /// `config` is the one that the plan was made with.
    pub fn lock_file(&self, config: &Config) -> Result<LockFile> {
        let mut packages = BTreeMap::new();
        for node in self.nodes.iter() {
            packages.insert(node.package.name.clone(), locked_package(node)?);
        }
        let mut gpu_targets = Vec::new();
        if self.has_device_code() {
            gpu_targets.extend(self.gpu_targets.iter().cloned());
        }
        let mut replace = BTreeMap::new();
        for (name, replacement) in &config.profile.replace {
            replace.insert(name.clone(), replacement.value.clone());
        }
        let mut externals = config.profile.externals.clone();
        externals.retain(|name, _| packages.contains_key(name));
        let requested = self
            .requested
            .iter()
            .map(|id| self.package(*id).name.clone());
        let mut lock = LockFile {
            format: lock::FORMAT,
            project: None,
            allow_untested_gpu: config.settings.allow_untested_gpu,
            rocm: config.settings.rocm.clone(),
            requested: requested.collect(),
            origin: config.settings.sources.or(self.origin),
            gpu_targets,
            toolchain: self.toolchain,
            replace,
            externals,
            packages,
            overrides: BTreeMap::new(),
            recipes: BTreeMap::new(),
            patches: BTreeMap::new(),
        };
        for package in self.packages() {
            add_recipe(&mut lock, package)?;
        }
        Ok(lock)
    }
}

fn add_recipe(lock: &mut LockFile, package: &Package) -> Result<()> {
    let name = &package.name;
    if let Some(recipe) = &package.recipe {
        lock.recipes
            .insert(name.clone(), resolved_recipe::table(package, recipe)?);
    }
    for patch in package.patches.iter().filter(|patch| patch.place.is_some()) {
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

fn locked_package(node: &Node) -> Result<LockedPackage> {
    let package = &node.package;
    // These are written out in full, and a change to one should show only there.
    let rest = node.ingredients.without(&[
        Ingredient::Version,
        Ingredient::Sources,
        Ingredient::Toolchain,
        Ingredient::GpuTargets,
        // Released locks lack this one, and must stay valid.
        Ingredient::ExternalHeaders,
    ]);
    let dependencies = package
        .depends
        .iter()
        .map(|(name, kind)| format!("{name} ({})", kind.name()));
    Ok(LockedPackage {
        version: package.version.clone(),
        recipe: Digest::of_value(&(rest, &package.exports)),
        dependencies: dependencies.collect(),
        pin: pin(package)?,
        options: package.options.clone(),
        sources: package
            .sources
            .iter()
            .map(locked_source)
            .collect::<Result<_>>()?,
    })
}

/// The commit that was given for a source whose recipe names only a branch.
pub(super) fn pin(package: &Package) -> Result<Option<String>> {
    let release = package
        .recipe
        .as_ref()
        .and_then(|recipe| recipe.versions.get(&package.version));
    let has_only_branch = |url: &String| {
        let mut written = release.iter().flat_map(|release| &release.sources);
        written.any(|source| source.commit.is_none() && source.git.as_ref() == Some(url))
    };
    let mut pin = None;
    let overridden = usize::from(package.overrides.replaces_source());
    for source in package.sources.iter().skip(overridden) {
        match &source.location {
            Location::Branch { .. } => {
                let hint = format!("pass `--pin {}=COMMIT`", package.name);
                bail!(diagnostic!("{package} is unpinned").hint(hint));
            }
            Location::Commit { url, commit, .. } if has_only_branch(url) => {
                pin = Some(commit.clone())
            }
            _ => {}
        }
    }
    Ok(pin)
}

fn locked_source(source: &Source) -> Result<toml::Table> {
    let mut table = toml::Table::try_from(source)?;
    if let Some(toml::Value::String(url)) = table.get_mut("url") {
        *url = text::without_passwords(url).into_owned();
    }
    Ok(table)
}
