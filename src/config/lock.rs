//! `rocbuild.lock`: a plan's choices and digests, written to be read in a diff.

use super::profile::schema::{External, ProfileFile, VersionChoice};
use crate::{
    diagnostic::Kind,
    digest::Digest,
    document::{
        Document,
        shorthand::{Entry, List},
    },
    gpu::Target,
    recipe::{Origin, Value, Version},
    text::listed,
    toolchain::ToolchainKind,
};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use std::collections::{BTreeMap, BTreeSet};

pub const FORMAT: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockFile {
    pub format: u32,
    pub requested: Vec<String>,
    /// Absent if no source has two origins.
    pub origin: Option<Origin>,
    /// Empty if no package has device code.
    pub gpu_targets: Vec<Target>,
    pub toolchain: LockedToolchain,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub replace: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub externals: BTreeMap<String, External>,
    pub packages: BTreeMap<String, LockedPackage>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockedToolchain {
    pub kind: ToolchainKind,
    pub fingerprint: Digest,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockedPackage {
    pub version: Version,
    /// A digest of the steps, patches, substitutions and exports, or of an external's files.
    pub recipe: Digest,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<String>,
    /// The commit that stands for a branch.
    pub pin: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub options: BTreeMap<String, Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<toml::Table>,
}

impl LockFile {
    pub fn parse(document: &Document) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let Header { format } = document.parse()?;
        let label = &document.label;
        ensure!(
            format <= FORMAT,
            diagnostic!("{label} has format {format}, and this rocbuild reads up to {FORMAT}")
                .kind(Kind::InvalidFile)
                .hint("upgrade rocbuild")
        );
        document.parse()
    }

    pub fn text(&self) -> Result<String> {
        let body = toml::to_string_pretty(self)?;
        Ok(format!(
            "# Written by `rocbuild lock`. Use it with --locked.\n{body}"
        ))
    }

    /// The choices, so that the lock alone can make the same plan.
    pub fn as_profile(&self) -> ProfileFile {
        let mut profile = ProfileFile {
            toolchain: Some(self.toolchain.kind),
            replace: self.replace.clone(),
            externals: self.externals.clone(),
            ..ProfileFile::default()
        };
        if !self.gpu_targets.is_empty() {
            profile.gpu = Some(List(
                self.gpu_targets.iter().map(Target::to_string).collect(),
            ));
        }
        for (name, locked) in &self.packages {
            let version = VersionChoice {
                debian: locked.version.clone(),
                upstream: locked.version.clone(),
            };
            profile.versions.insert(name.clone(), Entry(version));
            profile.options.insert(name.clone(), locked.options.clone());
            if let Some(commit) = &locked.pin {
                profile.pins.insert(name.clone(), commit.clone());
            }
        }
        profile
    }

    /// Fails, naming each difference, unless `now` is all or a part of what was locked.
    pub fn ensure_no_drift(&self, now: &Self, label: &str) -> Result<()> {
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
                .hint("undo the change, or accept it with `rocbuild lock`")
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
