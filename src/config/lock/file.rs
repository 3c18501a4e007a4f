//! `rocbuild.lock` as it is stored: a plan's choices, digests and recipes, to be read in a diff.

use super::recipe::LockedRecipe;
use crate::{
    config::{
        overrides::{Overrides, PatchFile},
        profile::schema::External,
    },
    diagnostic::{Diagnostic, Kind},
    digest::Digest,
    document::{Document, conflict},
    files,
    gpu::Target,
    recipe::{DependencyKind, Origin, Recipe, Value, Version, location::Source, schema::Faulty},
    toolchain::ToolchainKind,
};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize, Serializer, ser::Error};
use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
    str::FromStr,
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
    /// Empty if no package has device code, or exports a file that names the targets.
    pub gpu_targets: Vec<Target>,
    /// Whether nobody chose the targets: none was named, and the machine had no GPU.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gpu_is_fallback: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_untested_gpu: bool,
    /// The installed ROCm that it builds on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rocm: Option<PathBuf>,
    /// Present if a profile gave it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_glibcxx: Option<Version>,
    pub toolchain: LockedToolchain,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub replace: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub externals: BTreeMap<String, External>,
    pub packages: BTreeMap<String, LockedPackage>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub overrides: Overrides,
    /// The rest of each package's recipe, with no condition left.
    #[serde(default, serialize_with = "in_key_order")]
    pub recipes: BTreeMap<String, LockedRecipe>,
    /// The patches that the recipes name, by package.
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
    /// For an external, a fingerprint of all its files. The locks of older releases have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installed_files: Option<Digest>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<LockedDependency>,
    /// The commit that stands for a branch.
    pub pin: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub options: BTreeMap<String, Value>,
    #[serde(
        default,
        skip_serializing_if = "Vec::is_empty",
        serialize_with = "in_key_order"
    )]
    pub sources: Vec<Source>,
}

/// It is written as `name (kind)`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct LockedDependency {
    pub name: String,
    pub kind: DependencyKind,
}

impl fmt::Display for LockedDependency {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({})", self.name, self.kind.name())
    }
}

impl FromStr for LockedDependency {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let of_kind = |kind: DependencyKind| {
            let name = text.strip_suffix(&format!(" ({})", kind.name()))?.into();
            Some(Self { name, kind })
        };
        let dependency = DependencyKind::ALL.into_iter().find_map(of_kind);
        dependency.ok_or("expected a name followed by (build), (dev) or (run)".into())
    }
}

crate::document::string_type!(LockedDependency);

/// Writes tables with their keys sorted, and without the lists and tables that are empty.
fn in_key_order<S: Serializer>(value: &impl Serialize, serializer: S) -> Result<S::Ok, S::Error> {
    fn is_kept(key: &str, value: &mut toml::Value) -> bool {
        match value {
            toml::Value::Array(items) => !items.is_empty(),
            toml::Value::Table(entries) => {
                entries.retain(is_kept);
                // An empty `gpu` table marks a package with device code.
                !entries.is_empty() || key == "gpu"
            }
            _ => true,
        }
    }
    let mut value = toml::Value::try_from(value).map_err(S::Error::custom)?;
    is_kept("", &mut value);
    value.serialize(serializer)
}

impl LockFile {
    pub fn read(path: &Path) -> Result<(Self, Arc<Document>)> {
        let document = Self::document(path)?;
        Ok((Self::parse_at(&document, path)?, document))
    }

    pub(super) fn document(path: &Path) -> Result<Arc<Document>> {
        Document::read_up_to(path, MAX_MEBIBYTES)
    }

    /// For a lock whose folders are relative to its `path`.
    pub(super) fn parse_at(document: &Document, path: &Path) -> Result<Self> {
        let mut lock = Self::parse(document)?;
        // A conflict inside a long string is still TOML. In other strings, a digest conflicts too.
        let mut exported = lock
            .recipes
            .values()
            .flat_map(|it| it.export.files.values());
        if exported.any(|text| conflict::sides(text).is_some())
            && let Some(error) = document.conflict_error()
        {
            return Err(error);
        }
        let file = std::path::absolute(path)?;
        for folder in lock.source_folders() {
            *folder = files::normalize(&file.with_file_name(&*folder));
        }
        Ok(lock)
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

    /// The faults that today's recipe knows of in the locked build of its package.
    pub fn faults<'r>(&self, recipe: &'r Recipe) -> Vec<&'r Faulty> {
        let Some(locked) = self.packages.get(recipe.name()) else {
            return Vec::new();
        };
        let patches = self
            .patches
            .get(recipe.name())
            .map_or(&[][..], Vec::as_slice);
        let is_unfixed = |fault: &&Faulty| patches.iter().all(|it| it.name != fault.before_patch);
        let mut faults = Vec::from_iter(recipe.faults(&locked.version).filter(is_unfixed));
        // An external was not built from the recipe.
        faults.retain(|_| !locked.sources.is_empty());
        faults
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
}
