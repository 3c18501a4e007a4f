//! A profile as it is written. The doc comments here become the JSON Schema's descriptions.

use crate::{
    document::shorthand::{Entry, List, Shorthand},
    gpu::Target,
    recipe::{Origin, Value, Version},
    toolchain::ToolchainKind,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::PathBuf};

/// Defines a table with every key of a profile, and more. Serde's `flatten` would do, but its errors
/// lose their place.
macro_rules! with_profile_keys {
    ($(#[$about:meta])* pub struct $name:ident { $($more:tt)* }) => {
        $(#[$about])*
        #[derive(Clone, Default, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            pub summary: Option<String>,
            /// Profiles to lay down first.
            pub inherits: List<String>,
            /// `--rocm` lays this profile down for an installed ROCm of this version, or a later one that has none of its own.
            pub for_rocm: Option<Version>,
            /// A release of ROCm. Each package that it has takes its version, unless `versions` gives one.
            pub release: Option<Version>,
            pub toolchain: Option<ToolchainKind>,
            /// Target ids or product names, or `auto`.
            pub gpu: Option<List<String>>,
            /// The targets when no GPU is found and none is named.
            pub fallback_gpu: Option<List<Target>>,
            /// The most that an output may ask of the host's libstdc++.
            pub max_glibcxx: Option<Version>,
            /// The GCCcore that exported easyconfigs build on.
            pub easybuild_gcccore: Option<Version>,
            pub versions: BTreeMap<String, Entry<VersionChoice>>,
            pub options: BTreeMap<String, BTreeMap<String, Value>>,
            /// Whoever depends on the key gets the value's recipe.
            pub replace: BTreeMap<String, String>,
            /// Commits for sources that name only a branch.
            pub pins: BTreeMap<String, String>,
            /// Packages that the site supplies.
            pub externals: BTreeMap<String, External>,
            $($more)*
        }
    };
}

pub(crate) use with_profile_keys;

with_profile_keys! {
    /// A rocbuild profile: a layer of choices. Later layers win.
    pub struct ProfileFile {}
}

/// A version for each source origin.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VersionChoice {
    pub debian: Version,
    pub upstream: Version,
}

impl VersionChoice {
    /// One version for both origins.
    pub fn same(version: &Version) -> Self {
        Self {
            debian: version.clone(),
            upstream: version.clone(),
        }
    }

    pub fn for_origin(&self, origin: Origin) -> &Version {
        match origin {
            Origin::Debian => &self.debian,
            Origin::Upstream => &self.upstream,
        }
    }
}

impl Shorthand for VersionChoice {
    fn expand(text: &str) -> Result<Self, crate::diagnostic::Diagnostic> {
        Ok(Self::same(&text.parse()?))
    }
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct External {
    pub prefix: PathBuf,
    pub version: Version,
    /// Sonames that may come from elsewhere on the host.
    #[serde(default)]
    pub libraries: Vec<String>,
    /// More folders to show to builds, such as those that links in the prefix lead to.
    #[serde(default)]
    pub paths: Vec<PathBuf>,
}
