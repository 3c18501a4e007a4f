//! How a plan differs from its lock, and one lock from another.

use super::file::{LockFile, LockedPackage, LockedToolchain};
use crate::{digest::Digest, gpu::Target, recipe::location::Source, text::listed};
use serde_json::{Value as Json, json};
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

pub struct Difference {
    /// The value's place in a lock, such as `rccl.options.tests`.
    pub path: String,
    /// The locked value and the other one. Absent for a package that the lock does not have.
    pub values: Option<(String, String)>,
}

/// One package of a plan, as a lock would hold it.
#[derive(Clone)]
pub struct Planned {
    pub entry: LockedPackage,
    /// They are in no key, since no build sees them, and so in no digest of `entry`.
    pub exported_files: BTreeMap<String, String>,
}

impl Difference {
    /// Whether it comes from the machine, and not from a choice.
    pub fn is_of_host(&self) -> bool {
        self.path == "toolchain.fingerprint" || self.path.ends_with(".installed_files")
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.values {
            Some((locked, now)) => write!(f, "{}: locked {locked}, now {now}", self.path),
            None => write!(f, "{} is not locked", self.path),
        }
    }
}

impl LockFile {
    /// A plan for only some of the locked packages has no drift.
    pub fn drift<'a>(
        &self,
        toolchain: LockedToolchain,
        gpu_targets: &[Target],
        packages: impl Iterator<Item = (&'a str, Planned)>,
    ) -> Vec<Difference> {
        let mut drift = match self.toolchain.kind == toolchain.kind {
            true => compare("toolchain", &json!(self.toolchain), &json!(toolchain)),
            false => compare(
                "toolchain.kind",
                &json!(self.toolchain.kind),
                &json!(toolchain.kind),
            ),
        };
        if !gpu_targets.is_empty() {
            let (locked, now) = (listed(&self.gpu_targets), listed(gpu_targets));
            drift.extend(compare("gpu_targets", &json!(locked), &json!(now)));
        }
        for (name, now) in packages {
            drift.extend(self.drift_of_package(name, now));
        }
        drift
    }

    pub fn drift_of_package(&self, name: &str, now: Planned) -> Vec<Difference> {
        let Some(locked) = self.packages.get(name) else {
            return vec![Difference {
                path: name.into(),
                values: None,
            }];
        };
        // Format 1 does not say which files were exported.
        let exported_files = match self.recipes.get(name) {
            Some(recipe) if now.entry.installed_files.is_none() => &recipe.export.files,
            _ => &now.exported_files,
        };
        let locked = Planned {
            entry: locked.clone(),
            exported_files: exported_files.clone(),
        };
        locked.drift(name, now)
    }

    /// The choices in which two locks differ. What follows from a choice is left out.
    pub fn other_choices(&self, other: &Self) -> Vec<Difference> {
        let choices = |lock: &Self| {
            let mut choices = json!(lock);
            let of_package = |it: &LockedPackage| json!({ "version": it.version, "options": it.options, "pin": it.pin });
            for (name, package) in &lock.packages {
                choices["packages"][name] = of_package(package);
            }
            for (name, changes) in &lock.overrides {
                // The digest tells apart two patches of one name.
                let (words, digest) = (listed(changes.describe()), Digest::of_value(changes));
                choices["overrides"][name] = json!(format!("{words} ({})", digest.short()));
            }
            choices["gpu_targets"] = json!(listed(&lock.gpu_targets));
            (choices["recipes"], choices["patches"]) = (Json::Null, Json::Null);
            choices
        };
        compare("", &choices(self), &choices(other))
    }
}

impl LockedPackage {
    pub fn has_sources(&self, sources: &[Source]) -> bool {
        let mut pairs = self.sources.iter().zip(sources);
        self.sources.len() == sources.len() && pairs.all(|(own, it)| own.is_same_as(it))
    }
}

impl Planned {
    pub fn drift(&self, name: &str, mut now: Self) -> Vec<Difference> {
        let (locked, entry) = (&self.entry, &mut now.entry);
        // An option that is newer than the lock shows in the recipe's digest, if it changes the build.
        entry
            .options
            .retain(|option, _| locked.options.contains_key(option));
        // The sources name the pinned commit too.
        entry.pin = locked.pin.clone();
        if locked.has_sources(&entry.sources) {
            entry.sources = locked.sources.clone();
        }
        entry.installed_files = locked.installed_files.and(entry.installed_files);
        let mut drift = compare(name, &json!(locked), &json!(entry));
        drift.extend(compare(
            &format!("{name}.export.files"),
            &json!(self.exported_files),
            &json!(now.exported_files),
        ));
        drift
    }
}

/// Each value under `path` that differs.
fn compare(path: &str, locked: &Json, now: &Json) -> Vec<Difference> {
    match (locked, now) {
        _ if locked == now => Vec::new(),
        (Json::Object(old), Json::Object(new)) => {
            let of_key = |key: &String| {
                let path = format!("{path}.{key}");
                compare(path.trim_start_matches('.'), &locked[key], &now[key])
            };
            let keys = BTreeSet::from_iter(old.keys().chain(new.keys()));
            keys.into_iter().flat_map(of_key).collect()
        }
        (Json::Array(old), Json::Array(new)) if old.len() == new.len() => {
            let of_index = |index| compare(&format!("{path}[{index}]"), &old[index], &new[index]);
            (0..old.len()).flat_map(of_index).collect()
        }
        _ => vec![Difference {
            path: path.into(),
            values: Some((shown(locked), shown(now))),
        }],
    }
}

fn shown(value: &Json) -> String {
    match value {
        Json::Null => "absent".into(),
        _ => value.to_string(),
    }
}
