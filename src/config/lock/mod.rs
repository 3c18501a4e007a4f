//! `rocbuild.lock`: a plan's choices, digests and recipes, written to be read in a diff.

mod drift;
mod recipes;

use super::{
    overrides::{Overrides, PatchFile},
    profile::schema::{External, ProfileFile, VersionChoice},
};
use crate::{
    diagnostic::Kind,
    digest::Digest,
    document::{
        Document,
        shorthand::{Entry, List},
    },
    files,
    gpu::Target,
    recipe::{Origin, Value, Version},
    toolchain::ToolchainKind,
};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

/// Format 1 has no recipes.
pub const FORMAT: u32 = 2;

const MAX_MEBIBYTES: u64 = 64;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockFile {
    pub format: u32,
    /// A digest of the project file's choices, if it was made from them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<Digest>,
    pub requested: Vec<String>,
    /// Absent if no source has two origins.
    pub origin: Option<Origin>,
    /// Empty if no package has device code.
    pub gpu_targets: Vec<Target>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_untested_gpu: bool,
    /// The installed ROCm that it builds on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rocm: Option<PathBuf>,
    pub toolchain: LockedToolchain,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub replace: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub externals: BTreeMap<String, External>,
    pub packages: BTreeMap<String, LockedPackage>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub overrides: Overrides,
    /// The rest of each package's recipe, with no condition left.
    #[serde(default)]
    pub recipes: BTreeMap<String, toml::Table>,
    /// The patches that those name, by package.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub patches: BTreeMap<String, Vec<PatchFile>>,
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

impl LockedPackage {
    /// Each dependency's name and kind.
    pub fn depends(&self) -> impl Iterator<Item = (&str, &str)> {
        let entries = self.dependencies.iter();
        entries.filter_map(|entry| entry.strip_suffix(')')?.split_once(" ("))
    }
}

impl LockFile {
    pub fn read(path: &Path) -> Result<(Self, Arc<Document>)> {
        let document = Document::read_up_to(path, MAX_MEBIBYTES)?;
        let mut lock = Self::parse(&document)?;
        let file = std::path::absolute(path)?;
        for folder in lock.source_folders() {
            *folder = files::normalize(&file.with_file_name(&*folder));
        }
        Ok((lock, document))
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let file = files::normalize(&std::path::absolute(path)?);
        let mut lock = self.clone();
        // Another clone of the project has its folders elsewhere.
        for folder in lock.source_folders() {
            *folder = files::relative_path(file.parent().unwrap_or(&file), folder);
        }
        let text = lock.text()?;
        ensure!(
            text.len() as u64 <= MAX_MEBIBYTES << 20,
            "with its patches, the lock would be larger than the limit of {MAX_MEBIBYTES} MiB"
        );
        files::write_atomically(&file, text)
    }

    fn source_folders(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let overrides = self.overrides.values_mut();
        overrides.filter_map(|changes| Some(&mut changes.source.as_mut()?.path))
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
}
