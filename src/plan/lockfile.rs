//! `rocbuild.lock`: a plan's choices and digests, written to be read in a diff.

use super::{Context, Node, Plan, Request, package::Location, request::Spec};
use crate::{
    digest::Digest,
    document::{
        Document,
        shorthand::{Entry, List},
    },
    gpu::Target,
    profile::schema::{External, ProfileFile, VersionChoice},
    recipe::{Origin, Value, Version},
    text::{self, listed},
    toolchain::ToolchainKind,
};
use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockFile {
    format: u32,
    requested: Vec<String>,
    /// Absent if no source has two origins.
    pub origin: Option<Origin>,
    /// Empty if no package has device code.
    gpu_targets: Vec<Target>,
    toolchain: LockedToolchain,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    replace: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    externals: BTreeMap<String, External>,
    packages: BTreeMap<String, Locked>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LockedToolchain {
    kind: ToolchainKind,
    fingerprint: Digest,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Locked {
    version: Version,
    /// A digest of the steps, patches, substitutions and exports, or of an external's files.
    recipe: Digest,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    dependencies: Vec<String>,
    /// The commit that stands for a branch.
    pin: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    options: BTreeMap<String, Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    sources: Vec<toml::Table>,
}

impl LockFile {
    /// `origin` is the preferred one, if making the plan asked for it.
    pub fn new(plan: &Plan, context: &Context, origin: Option<Origin>) -> Result<Self> {
        let packages = plan
            .nodes
            .iter()
            .map(|node| Ok((node.package.name.clone(), Locked::new(node)?)));
        let packages: BTreeMap<_, _> = packages.collect::<Result<_>>()?;
        let has_device_code = plan
            .nodes
            .iter()
            .any(|node| node.package.gpu_targets.is_some());
        let replace = context
            .profile
            .replace
            .iter()
            .map(|(name, chosen)| (name.clone(), chosen.value.clone()));
        let mut externals = context.profile.externals.clone();
        externals.retain(|name, _| packages.contains_key(name));
        Ok(Self {
            format: FORMAT,
            requested: plan
                .requested
                .iter()
                .map(|index| plan.nodes[*index].package.name.clone())
                .collect(),
            origin,
            gpu_targets: plan
                .gpu_targets
                .iter()
                .filter(|_| has_device_code)
                .cloned()
                .collect(),
            toolchain: LockedToolchain {
                kind: context.toolchain.kind(),
                fingerprint: context.toolchain.fingerprint(),
            },
            replace: replace.collect(),
            externals,
            packages,
        })
    }

    pub fn parse(document: &Document) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let Header { format } = document.parse()?;
        let label = &document.label;
        ensure!(
            format <= FORMAT,
            "{label} has format {format}, and this rocbuild reads up to {FORMAT}\nhint: upgrade rocbuild"
        );
        document.parse()
    }

    pub fn text(&self) -> Result<String> {
        let text = format!(
            "# Written by `rocbuild lock`. Use it with --locked.\n{}",
            toml::to_string_pretty(self)?
        );
        Ok(text)
    }

    pub fn request(&self) -> Request {
        let packages = self.requested.iter().map(|name| Spec {
            name: name.clone(),
            version: None,
        });
        Request {
            packages: packages.collect(),
            ..Request::default()
        }
    }

    /// The choices, so that the lock alone can make the same plan.
    pub fn as_profile(&self) -> ProfileFile {
        let mut profile = ProfileFile {
            toolchain: Some(self.toolchain.kind),
            gpu: (!self.gpu_targets.is_empty())
                .then(|| List(self.gpu_targets.iter().map(Target::to_string).collect())),
            replace: self.replace.clone(),
            externals: self.externals.clone(),
            ..ProfileFile::default()
        };
        for (name, locked) in &self.packages {
            let version = VersionChoice {
                debian: locked.version.clone(),
                upstream: locked.version.clone(),
            };
            profile.versions.insert(name.clone(), Entry(version));
            profile.options.insert(name.clone(), locked.options.clone());
            profile
                .pins
                .extend(locked.pin.clone().map(|commit| (name.clone(), commit)));
        }
        profile
    }

    /// Fails, naming each difference, unless `now` is all or a part of what was locked.
    pub fn admit(&self, now: &Self, label: &str) -> Result<()> {
        let mut drift = Vec::new();
        compare("toolchain", &self.toolchain, &now.toolchain, &mut drift);
        if !now.gpu_targets.is_empty() {
            let joined = |lock: &Self| listed(&lock.gpu_targets);
            compare("gpu_targets", &joined(self), &joined(now), &mut drift);
        }
        for (name, package) in &now.packages {
            match self.packages.get(name) {
                Some(locked) => compare(name, locked, package, &mut drift),
                None => drift.push(format!("{name} is not locked")),
            }
        }
        ensure!(
            drift.is_empty(),
            "the plan has drifted from {label}\n{}\nhint: undo the change, or accept it with `rocbuild lock`",
            drift.join("\n")
        );
        Ok(())
    }
}

impl Locked {
    fn new(node: &Node) -> Result<Self> {
        let package = &node.package;
        let (mut sources, mut pin) = (Vec::new(), None);
        let written = package
            .recipe
            .iter()
            .filter_map(|recipe| recipe.versions.get(&package.version));
        let branches: Vec<_> = written
            .flat_map(|release| &release.sources)
            .filter(|source| source.commit.is_none())
            .collect();
        for source in &package.sources {
            match &source.location {
                Location::Branch { .. } => {
                    bail!(
                        "{package} is unpinned\nhint: pass `--pin {}=COMMIT`",
                        package.name
                    )
                }
                Location::Commit { url, commit, .. }
                    if branches.iter().any(|s| s.git.as_ref() == Some(url)) =>
                {
                    pin = Some(commit.clone());
                }
                _ => {}
            }
            let mut table = toml::Table::try_from(source)?;
            if let Some(toml::Value::String(url)) = table.get_mut("url") {
                *url = text::without_passwords(url).into_owned();
            }
            sources.push(table);
        }
        // The rest is written out in full, and a change to it should show only there.
        let mut own = node.ingredients.clone();
        own.retain(|label, _| {
            !["version", "sources", "toolchain", "GPU targets"].contains(&label.as_str())
        });
        Ok(Self {
            version: package.version.clone(),
            recipe: Digest::of_value(&(own, &package.exports)),
            dependencies: package
                .depends
                .iter()
                .map(|(name, kind)| format!("{name} ({})", kind.name()))
                .collect(),
            pin,
            options: package.options.clone(),
            sources,
        })
    }
}

fn compare<T: Serialize>(path: &str, locked: &T, now: &T, drift: &mut Vec<String>) {
    use serde_json::{Value as Json, json};
    match (json!(locked), json!(now)) {
        (locked, now) if locked == now => {}
        (Json::Object(locked), Json::Object(now)) => {
            for key in locked.keys().chain(now.keys()).collect::<BTreeSet<_>>() {
                compare(
                    &format!("{path}.{key}"),
                    &locked.get(key),
                    &now.get(key),
                    drift,
                );
            }
        }
        (Json::Array(locked), Json::Array(now)) if locked.len() == now.len() => {
            for (index, (locked, now)) in locked.iter().zip(&now).enumerate() {
                compare(&format!("{path}[{index}]"), locked, now, drift);
            }
        }
        (locked, now) => {
            let show = |value: Json| {
                if value.is_null() {
                    "absent".into()
                } else {
                    value.to_string()
                }
            };
            drift.push(format!(
                "{path}: locked {}, now {}",
                show(locked),
                show(now)
            ));
        }
    }
}
