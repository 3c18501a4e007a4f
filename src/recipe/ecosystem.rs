//! What each ecosystem calls things, from its file in `ecosystems/`. A recipe's own `[packaging]`
//! keys go before it.

use super::{
    Recipe,
    condition::Condition,
    packaging::{Ecosystem, Names},
    template::Template,
    value::Value,
    version::Version,
};
use crate::{
    diagnostic::{Diagnostic, suggest},
    document::shorthand::{Entry, List},
    text::listed,
};
use serde::Deserialize;
use std::{collections::BTreeMap, sync::LazyLock};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EcosystemData {
    /// Its name in messages.
    pub title: String,
    pub rocm: OwnRocm,
    /// Its packages for each tool that a build system or a recipe names.
    tools: BTreeMap<String, List<String>>,
    /// By the recipe's name.
    pub packages: BTreeMap<String, KnownPackage>,
    /// rpm: the folders of a prefix that no package may install.
    #[serde(default)]
    pub unwanted: Vec<String>,
    /// rpm: the folder of a prefix that each macro stands for.
    #[serde(default)]
    pub folders: BTreeMap<String, String>,
    /// rpm: regexes for the folders that the system's own packages own.
    #[serde(default)]
    pub system_folders: Vec<String>,
    /// rpm: the `-devel` packages that may have no architecture.
    #[serde(default)]
    pub noarch: Vec<String>,
    /// rpm: the package that stands for another in `BuildRequires`.
    #[serde(default)]
    pub to_build_with: BTreeMap<String, String>,
    /// Guix: its variable for each SPDX id.
    #[serde(default)]
    pub licenses: BTreeMap<String, String>,
    /// Guix: the hash of a checkout, by its commit or by the digest of the archive that was made from it.
    #[serde(default)]
    pub hashes: BTreeMap<String, String>,
    /// EasyBuild: the versions of its packages for the system's compiler.
    #[serde(default)]
    pub system: BTreeMap<String, String>,
    /// EasyBuild: the same for each GCCcore.
    #[serde(default)]
    pub gcccore: BTreeMap<Version, BTreeMap<String, String>>,
}

/// The ROCm that `--only` builds on.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnRocm {
    pub version: Version,
    /// The series of the ecosystem's other releases.
    #[serde(default)]
    pub also: Vec<Version>,
    /// The built-in profile that is nearest to it.
    pub profile: String,
    /// The recipe whose version is ROCm's release.
    pub package: String,
    /// What compiling for GPUs needs beside HIP.
    #[serde(default)]
    pub build: Vec<String>,
    /// What CMake needs for that.
    #[serde(default)]
    pub cmake_flags: Vec<String>,
    /// What it calls a recipe's `compiler`.
    #[serde(default)]
    pub compilers: BTreeMap<String, String>,
    /// rpm: the macro with the usual GPU targets.
    pub gpu_list: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KnownPackage {
    pub name: Option<String>,
    /// What replaces it in every export.
    pub provided: List<Entry<Names>>,
    /// What replaces it with `--only`.
    pub own: List<String>,
    /// When `own` replaces it in a whole stack too.
    pub shipped: Option<Condition>,
    pub folders: BTreeMap<String, String>,
    pub gpu_list: Option<String>,
    /// The options with which the ecosystem builds its own package, which are the defaults with `--only`.
    pub options: BTreeMap<String, Value>,
    /// EasyBuild: the component's own version in each release.
    pub versions: BTreeMap<Version, Template>,
    pub versionsuffix: Option<Template>,
    /// The releases that have another suffix.
    pub versionsuffixes: BTreeMap<Version, Template>,
    pub moduleclass: Option<String>,
    /// EasyBuild: the address of its manual.
    pub docs: Option<String>,
}

impl Ecosystem {
    pub fn data(self) -> &'static EcosystemData {
        static RPM: LazyLock<EcosystemData> =
            LazyLock::new(|| parse(include_str!("../../ecosystems/rpm.toml")));
        static EASYBUILD: LazyLock<EcosystemData> =
            LazyLock::new(|| parse(include_str!("../../ecosystems/easybuild.toml")));
        static GUIX: LazyLock<EcosystemData> =
            LazyLock::new(|| parse(include_str!("../../ecosystems/guix.toml")));
        match self {
            Self::Rpm => &RPM,
            Self::Easybuild => &EASYBUILD,
            Self::Guix => &GUIX,
        }
    }
}

fn parse(text: &str) -> EcosystemData {
    toml::from_str(text).expect("the built-in files are tested")
}

impl EcosystemData {
    /// The data describes the built-in recipes, and not a user's that has such a name.
    pub fn known(&self, recipe: &Recipe) -> Option<&KnownPackage> {
        let known = self.packages.get(recipe.name());
        known.filter(|_| recipe.is_built_in_beneath())
    }

    /// The packages that supply a tool. There are none if every build has it.
    pub fn tool(&self, name: &str) -> Result<&[String], Diagnostic> {
        match self.tools.get(name) {
            Some(packages) => Ok(packages),
            None => {
                let otherwise = format!(
                    "use one of {}, or name a package in each ecosystem's table",
                    listed(self.tools.keys())
                );
                let hint = suggest::did_you_mean(name, self.tools.keys(), &otherwise);
                Err(diagnostic!("`{name}` is no known tool").hint(hint))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_ecosystem_knows_the_same_tools() {
        let [rpm, easybuild, guix] =
            Ecosystem::ALL.map(|ecosystem| Vec::from_iter(ecosystem.data().tools.keys()));
        assert_eq!(rpm, easybuild);
        assert_eq!(rpm, guix);
    }
}
