//! How a plan differs from its lock.

use super::file::{LockFile, LockedPackage, LockedToolchain};
use crate::{gpu::Target, recipe::location::Source, text::listed};
use serde_json::{Value as Json, json};
use std::collections::BTreeSet;

impl LockFile {
    /// A line for each difference. A plan for only some of the locked packages has none.
    pub fn drift<'a>(
        &self,
        toolchain: LockedToolchain,
        gpu_targets: &[Target],
        packages: impl Iterator<Item = (&'a str, LockedPackage)>,
    ) -> Vec<String> {
        let mut drift = Vec::new();
        compare(
            "toolchain",
            &json!(self.toolchain),
            &json!(toolchain),
            &mut drift,
        );
        if !gpu_targets.is_empty() {
            let (locked, now) = (listed(&self.gpu_targets), listed(gpu_targets));
            compare("gpu_targets", &json!(locked), &json!(now), &mut drift);
        }
        for (name, now) in packages {
            match self.packages.get(name) {
                Some(locked) => drift.extend(locked.drift(name, now)),
                None => drift.push(format!("{name} is not locked")),
            }
        }
        drift
    }
}

impl LockedPackage {
    pub fn has_sources(&self, sources: &[Source]) -> bool {
        let mut pairs = self.sources.iter().zip(sources);
        self.sources.len() == sources.len() && pairs.all(|(own, it)| own.is_same_as(it))
    }

    pub fn drift(&self, name: &str, mut now: Self) -> Vec<String> {
        // An option that is newer than the lock shows in the recipe's digest, if it changes the build.
        now.options
            .retain(|option, _| self.options.contains_key(option));
        // The sources name the pinned commit too.
        now.pin = self.pin.clone();
        if self.has_sources(&now.sources) {
            now.sources = self.sources.clone();
        }
        let mut drift = Vec::new();
        compare(name, &json!(self), &json!(now), &mut drift);
        drift
    }
}

/// Adds a line to `drift` for each value under `path` that differs.
fn compare(path: &str, locked: &Json, now: &Json, drift: &mut Vec<String>) {
    match (locked, now) {
        _ if locked == now => {}
        (Json::Object(old), Json::Object(new)) => {
            for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                compare(&format!("{path}.{key}"), &locked[key], &now[key], drift);
            }
        }
        (Json::Array(old), Json::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                compare(&format!("{path}[{index}]"), old, new, drift);
            }
        }
        _ => drift.push(format!(
            "{path}: locked {}, now {}",
            shown(locked),
            shown(now)
        )),
    }
}

fn shown(value: &Json) -> String {
    match value {
        Json::Null => "absent".into(),
        _ => value.to_string(),
    }
}
