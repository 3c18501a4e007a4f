//! How a plan differs from its lock.

use super::LockFile;
use crate::{diagnostic::Kind, text::listed};
use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::Value as Json;
use std::collections::BTreeSet;

impl LockFile {
    /// Fails, naming each difference, unless `now` is all or a part of what was locked.
    pub fn ensure_no_drift(&self, now: &Self, label: &str, renewal: &str) -> Result<()> {
        let mut drift = Vec::new();
        compare(
            "toolchain",
            &json(self.toolchain)?,
            &json(now.toolchain)?,
            &mut drift,
        );
        if !now.gpu_targets.is_empty() {
            let locked = Json::from(listed(&self.gpu_targets));
            compare(
                "gpu_targets",
                &locked,
                &Json::from(listed(&now.gpu_targets)),
                &mut drift,
            );
        }
        for (name, package) in &now.packages {
            match self.packages.get(name) {
                Some(locked) => {
                    // If an option that is newer than the lock changes the build, the digest differs.
                    let mut package = package.clone();
                    package
                        .options
                        .retain(|option, _| locked.options.contains_key(option));
                    compare(name, &json(locked)?, &json(package)?, &mut drift);
                }
                None => drift.push(format!("{name} is not locked")),
            }
        }
        ensure!(
            drift.is_empty(),
            diagnostic!("the plan has drifted from {label}")
                .detail(drift.join("\n"))
                .kind(Kind::LockDrift)
                .hint(format!("undo the change, or accept it with `{renewal}`"))
        );
        Ok(())
    }
}

fn json(value: impl Serialize) -> Result<Json> {
    Ok(serde_json::to_value(value)?)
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
