//! What is known of how frameworks load ROCm's libraries. `frameworks.toml` explains the fields.

use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

/// The Python package of each wheel that `pack` makes has a name that starts so.
pub const WHEEL_PREFIX: &str = "rocbuild_";
/// The file in that package that holds its `WheelLibrary` list, under the key `libraries`.
pub const WHEEL_SETTINGS: &str = "settings.json";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Frameworks {
    pub runtime: Vec<String>,
    pub runtime_variables: Vec<String>,
    pub any_soname: Vec<String>,
    pub sdk_folder: String,
    #[serde(rename = "framework")]
    pub each: Vec<Framework>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Framework {
    pub name: String,
    pub modules: Vec<String>,
    pub binaries: Vec<String>,
    pub opens: Vec<String>,
    pub opens_from: Vec<String>,
    pub by_handle: bool,
}

/// A library that a wheel has frameworks load in place of their own.
#[derive(Serialize, Deserialize)]
pub struct WheelLibrary {
    /// Relative to the wheel's Python package.
    pub file: String,
    pub symbol_prefixes: Vec<String>,
}

impl Frameworks {
    pub fn known() -> &'static Self {
        static KNOWN: LazyLock<Frameworks> =
            LazyLock::new(|| toml::from_str(include_str!("frameworks.toml")).expect("valid"));
        &KNOWN
    }

    /// The family of the library that tells which runtime a process has.
    pub fn hip(&self) -> &str {
        &self.runtime[0]
    }

    pub fn is_runtime(&self, family: &str) -> bool {
        self.runtime.iter().any(|name| name == family)
    }

    /// Keeps those of `libraries` that are to replace a consumer's. A runtime replaces the
    /// consumer's only if the user asked for nothing but a runtime.
    pub fn keep_replacing<T>(&self, libraries: &mut Vec<T>, family: impl Fn(&T) -> String) {
        if libraries.iter().any(|it| !self.is_runtime(&family(it))) {
            libraries.retain(|it| !self.is_runtime(&family(it)));
        }
    }
}
