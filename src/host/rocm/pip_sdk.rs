//! AMD's ROCm SDK as pip installs it: sibling folders `_rocm_sdk_*` in `site-packages`.
//!
//! Only the development tree, `_rocm_sdk_devel`, is a whole ROCm. Its wheel holds an archive, which
//! `rocm-sdk init` unpacks and then deletes. The tree's libraries load others from its siblings.

use super::layout::{expand, read_version};
use crate::{files, text::shell_word};
use anyhow::{Result, bail, ensure};
use std::path::{Path, PathBuf};

const PART_PREFIX: &str = "_rocm_sdk_";

pub struct PipSdk {
    site_packages: PathBuf,
}

impl PipSdk {
    /// The SDK of a Python environment, or of its `site-packages`, or that `path` is a part of.
    pub fn at(path: &Path) -> Option<Self> {
        if files::name_of(path).starts_with(PART_PREFIX) {
            return Self::in_site_packages(path.parent()?);
        }
        // A system's ROCm goes before an SDK that was installed into that system's Python.
        if read_version(path).is_some() {
            return None;
        }
        let mut places = expand(path, &["lib/python*/{site,dist}-packages"]);
        places.push(path.to_owned());
        places.iter().find_map(|it| Self::in_site_packages(it))
    }

    fn in_site_packages(folder: &Path) -> Option<Self> {
        let sdk = Self {
            site_packages: folder.canonicalize().ok()?,
        };
        sdk.find("_rocm_sdk_core*").map(|_| sdk)
    }

    fn find(&self, pattern: &str) -> Option<PathBuf> {
        expand(&self.site_packages, &[pattern]).pop()
    }

    /// The development tree and its siblings.
    pub fn parts(&self) -> Vec<PathBuf> {
        expand(&self.site_packages, &[format!("{PART_PREFIX}*")])
    }

    pub fn development_tree(&self) -> Result<PathBuf> {
        let sdk = format!("the ROCm SDK in {}", self.site_packages.display());
        let unpack = format!("`{} init`", self.program("rocm-sdk"));
        // A tree beside its archive is unfinished, or is that of the release before an upgrade.
        ensure!(
            self.find("rocm_sdk_devel/_devel.tar*").is_none(),
            diagnostic!("{sdk} has not unpacked its development files")
                .hint(format!("run {unpack}"))
        );
        let Some(tree) = self.find("_rocm_sdk_devel*/include") else {
            let version = self.version().map(|it| format!("=={it}"));
            bail!(
                diagnostic!("{sdk} has no development files").hint(format!(
                    "install 'rocm[devel]{}' there, from the index that the SDK came from; then run {unpack}",
                    version.unwrap_or_default()
                ))
            );
        };
        Ok(tree.parent().expect("it was joined").to_owned())
    }

    /// The version of the wheels, which for a nightly build is more than ROCm's number.
    fn version(&self) -> Option<String> {
        let record = self.find("rocm_sdk_core-*.dist-info")?;
        let (_, version) = record.file_stem()?.to_str()?.split_once('-')?;
        Some(version.to_owned())
    }

    /// One of the environment's programs, as a word that works whether or not the environment is active.
    fn program(&self, name: &str) -> String {
        let environment = self.site_packages.ancestors().nth(3);
        let path = environment.map(|top| top.join("bin").join(name));
        shell_word(&path.filter(|it| it.exists()).unwrap_or(name.into()))
    }
}
