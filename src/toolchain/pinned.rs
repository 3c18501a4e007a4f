//! The definition of the pinned toolchain, from `profiles/toolchain/`.

use crate::{
    digest::Digest,
    recipe::{Template, Version},
    root::{Area, Root},
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::PathBuf};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pinned {
    pub summary: String,
    pub channel: String,
    pub max_glibcxx: Version,
    pub download_mib: u64,
    pub installed_mib: u64,
    pub micromamba: Download,
    pub jemalloc: CondaPackage,
    pub setup: Adjustments,
    pub sandbox: Surroundings,
    #[serde(skip)]
    pub packages: Vec<CondaPackage>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Download {
    pub url: String,
    pub sha256: Digest,
}

/// Changes to what micromamba installs.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Adjustments {
    pub remove: Vec<String>,
    pub files: BTreeMap<String, String>,
    pub links: BTreeMap<String, String>,
}

/// What the toolchain needs around it in the sandbox.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Surroundings {
    pub links: BTreeMap<String, Template>,
    pub variables: BTreeMap<String, Template>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CondaPackage {
    pub sha256: Digest,
    /// The platform's folder and the file's name, as in the channel.
    pub path: String,
}

impl CondaPackage {
    pub fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn name_version_build(&self) -> (&str, &str, &str) {
        let stem = self
            .file_name()
            .trim_end_matches(".conda")
            .trim_end_matches(".tar.bz2");
        let (rest, build) = stem.rsplit_once('-').unwrap_or_default();
        let (name, version) = rest.rsplit_once('-').unwrap_or_default();
        (name, version, build)
    }
}

impl Pinned {
    pub fn built_in() -> Self {
        let definition = include_str!("../../profiles/toolchain/pinned.toml");
        let lock = include_str!("../../profiles/toolchain/pinned.lock");
        let packages = lock
            .lines()
            .filter(|line| !line.starts_with('#'))
            .map(|line| {
                let (sha256, path) = line.split_once("  ").expect("a digest and a path");
                CondaPackage {
                    sha256: sha256.parse().expect("a digest"),
                    path: path.to_owned(),
                }
            });
        Self {
            packages: packages.collect(),
            ..toml::from_str(definition).expect("valid")
        }
    }

    /// This is in every key, and hashes JSON: to rename a field of these types changes every key.
    pub fn fingerprint(&self) -> Digest {
        Digest::of_value(&(&self.packages, &self.setup, &self.sandbox))
    }

    /// Where the toolchain is once installed. The folder appears whole or not at all.
    pub fn folder(&self, root: &Root) -> PathBuf {
        root.area(Area::Toolchains)
            .join(self.fingerprint().to_string())
    }

    /// jemalloc has a folder of its own, so that the toolchain's folder does not depend on it.
    pub fn jemalloc_folder(&self, root: &Root) -> PathBuf {
        let name = self.jemalloc.sha256.to_string();
        root.area(Area::Toolchains).join(name)
    }
}
