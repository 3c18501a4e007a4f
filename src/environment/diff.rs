//! What differs between two locks or generations.

use crate::{
    config::lock::{LockFile, LockedPackage},
    digest::Digest,
    environment::{generation::Generation, origins::Origins},
    recipe::{DependencyKind, location::Source},
    text::listed,
};
use anyhow::Result;
use serde::Serialize;
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

const VERSION: &str = "version";
const OUTPUT: &str = "output";
const RECIPE: &str = "recipe";
const TARGETS: &str = "GPU targets";
const INSTALLED_FILES: &str = "installed files";
const EXPORTED_FILES: &str = "exported files";

/// How much of a digest or commit id is shown.
const SHORT: usize = 12;

/// Values by what they are of.
type Facts = BTreeMap<String, String>;

#[derive(Default)]
pub struct Description {
    general: Facts,
    packages: BTreeMap<String, Facts>,
    /// In a lock, the packages that only serve builds. A generation has none.
    build_only: Option<BTreeSet<String>>,
}

#[derive(Serialize)]
pub struct Change {
    /// Absent for what holds for all packages.
    pub package: Option<String>,
    pub what: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl Description {
    pub fn of_lock(lock: &LockFile) -> Self {
        let mut description = Self::default();
        let general = &mut description.general;
        if !lock.gpu_targets.is_empty() {
            general.insert(TARGETS.into(), listed(&lock.gpu_targets));
        }
        general.insert(
            "requested".into(),
            listed(BTreeSet::from_iter(&lock.requested)),
        );
        general.insert("toolchain".into(), toolchain(lock));
        for (name, package) in &lock.packages {
            description
                .packages
                .insert(name.clone(), locked_facts(lock, name, package));
        }
        let mut build_only = BTreeSet::from_iter(lock.packages.keys().cloned());
        let mut pending: Vec<&str> = lock.requested.iter().map(String::as_str).collect();
        while let Some(name) = pending.pop() {
            if build_only.remove(name) {
                let dependencies = lock
                    .packages
                    .get(name)
                    .into_iter()
                    .flat_map(|it| &it.dependencies);
                let installed = dependencies.filter(|it| it.kind != DependencyKind::Build);
                pending.extend(installed.map(|it| it.name.as_str()));
            }
        }
        description.build_only = Some(build_only);
        description
    }

    pub fn of_generation(generation: &Generation) -> Result<Self> {
        let origins = Origins::of(generation)?;
        let mut description = Self::default();
        let targets = generation.gpu_targets();
        let mut toolchains = BTreeSet::new();
        for (name, member) in &generation.packages {
            let mut facts = Facts::from([(VERSION.into(), member.version.clone())]);
            if let Some((lock, package)) = origins.get(name) {
                facts = locked_facts(lock, name, package);
                toolchains.insert(toolchain(lock));
            }
            let output = member
                .output
                .map_or("external".into(), |id| id.to_string()[..SHORT].to_owned());
            facts.insert(OUTPUT.into(), output);
            description.packages.insert(name.clone(), facts);
        }
        let general = &mut description.general;
        if !targets.is_empty() {
            general.insert(TARGETS.into(), listed(targets));
        }
        general.insert("requested".into(), listed(&generation.requested));
        if !toolchains.is_empty() {
            general.insert("toolchain".into(), listed(toolchains));
        }
        Ok(description)
    }

    /// Leaves out what only one kind of description knows, so that a lock compares with a generation.
    fn keep_shared(&mut self) {
        for name in self.build_only.iter().flatten() {
            self.packages.remove(name);
        }
        for facts in self.packages.values_mut() {
            facts.remove(OUTPUT);
        }
    }
}

fn toolchain(lock: &LockFile) -> String {
    format!(
        "{} {}",
        lock.toolchain.kind.name(),
        lock.toolchain.fingerprint.short()
    )
}

fn locked_facts(lock: &LockFile, name: &str, package: &LockedPackage) -> Facts {
    let mut facts = Facts::new();
    facts.insert(VERSION.into(), package.version.to_string());
    facts.insert(RECIPE.into(), package.recipe.short());
    if let Some(fingerprint) = package.installed_files {
        facts.insert(INSTALLED_FILES.into(), fingerprint.short());
    } else if let Some(recipe) = lock.recipes.get(name) {
        let digest = Digest::of_value(&recipe.export.files);
        facts.insert(EXPORTED_FILES.into(), digest.short());
    }
    facts.insert("dependencies".into(), listed(&package.dependencies));
    for (option, value) in &package.options {
        facts.insert(format!("option {option}"), value.to_string());
    }
    let short = |source: &Source| String::from_iter(source.location.identity().chars().take(SHORT));
    facts.insert("sources".into(), listed(package.sources.iter().map(short)));
    if let Some(changes) = lock.overrides.get(name) {
        if let Some(commit) = changes.reference.as_ref().or(changes.commit.as_ref()) {
            facts.insert("commit".into(), commit.clone());
        }
        if let Some(folder) = &changes.source {
            facts.insert("source folder".into(), folder.path.display().to_string());
        }
        for patch in &changes.patches {
            let digests = facts.entry(format!("patch {}", patch.name)).or_default();
            // Two patches may have one name.
            *digests = format!("{digests} {}", Digest::of(&patch.text).short())
                .trim()
                .to_owned();
        }
        if !changes.flags.is_empty() {
            facts.insert("flags".into(), changes.flags.join(" "));
        }
    }
    facts
}

pub fn changes(mut old: Description, mut new: Description) -> Vec<Change> {
    if old.build_only.is_some() != new.build_only.is_some() {
        old.keep_shared();
        new.keep_shared();
    }
    let mut changes = compare(None, &old.general, &new.general);
    for name in old
        .packages
        .keys()
        .chain(new.packages.keys())
        .collect::<BTreeSet<_>>()
    {
        let (old, new) = (old.packages.get(name), new.packages.get(name));
        let (Some(old), Some(new)) = (old, new) else {
            let version = |facts: Option<&Facts>| facts.map(|facts| facts[VERSION].clone());
            let package = Some(name.clone());
            changes.push(Change {
                package,
                what: VERSION.into(),
                old: version(old),
                new: version(new),
            });
            continue;
        };
        let mut own = compare(Some(name), old, new);
        if !old.contains_key(RECIPE) || !new.contains_key(RECIPE) {
            // One side has no lock, so nothing else is known of it.
            own.retain(|change| [VERSION, OUTPUT].contains(&change.what.as_str()));
        }
        // Older locks do not have these facts.
        own.retain(|change| {
            ![INSTALLED_FILES, EXPORTED_FILES].contains(&change.what.as_str())
                || (change.old.is_some() && change.new.is_some())
        });
        // The recipe's digest covers options and overrides too, so it is named only if they are not.
        let explains = |change: &Change| {
            ["option ", "patch ", "flags", VERSION, INSTALLED_FILES]
                .iter()
                .any(|start| change.what.starts_with(start))
        };
        if own.iter().any(explains) {
            own.retain(|change| change.what != RECIPE);
        }
        changes.extend(own);
    }
    changes
}

fn compare(package: Option<&String>, old: &Facts, new: &Facts) -> Vec<Change> {
    let mut changes = Vec::new();
    for what in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let (old, new) = (old.get(what).cloned(), new.get(what).cloned());
        if old != new {
            changes.push(Change {
                package: package.cloned(),
                what: what.clone(),
                old,
                new,
            });
        }
    }
    changes
}

impl Change {
    pub fn is_removal_of_package(&self) -> bool {
        self.what == VERSION && self.new.is_none()
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(package) = &self.package {
            write!(f, "{package}: ")?;
        }
        let what = &self.what;
        match (&self.old, &self.new) {
            (None, Some(new)) if what == VERSION => write!(f, "added at {new}"),
            (Some(old), None) if what == VERSION => write!(f, "removed at {old}"),
            (Some(old), Some(new)) => write!(f, "{what} changed from {old} to {new}"),
            (None, Some(new)) => write!(f, "{what} added ({new})"),
            (old, None) => write!(f, "{what} removed ({})", old.as_deref().unwrap_or_default()),
        }
    }
}
