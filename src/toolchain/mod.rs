//! The compilers and build tools that every build is given.

pub mod pinned;

use crate::{digest::Digest, host, recipe::Version};
use pinned::Pinned;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// The host toolchain's search path.
pub const HOST_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

/// The host's tools whose replacement can change an output.
const HOST_TOOLS: &str = "cc c++ gcc g++ clang clang++ as ld ar cmake ninja make meson autoconf \
    automake pkg-config python3 perl sh";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ToolchainKind {
    /// LLVM, CMake and a sysroot from conda-forge, the same on every machine
    #[default]
    Pinned,
    /// The machine's own /usr
    Host,
}

impl ToolchainKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pinned => "pinned",
            Self::Host => "host",
        }
    }
}

pub enum Toolchain {
    Pinned(Box<Pinned>),
    Host,
}

impl Toolchain {
    pub fn new(kind: ToolchainKind) -> Self {
        match kind {
            ToolchainKind::Pinned => Self::Pinned(Box::new(Pinned::built_in())),
            ToolchainKind::Host => Self::Host,
        }
    }

    pub fn kind(&self) -> ToolchainKind {
        match self {
            Self::Pinned(_) => ToolchainKind::Pinned,
            Self::Host => ToolchainKind::Host,
        }
    }

    /// What the toolchain adds to every key. It is known without installing or running anything.
    pub fn fingerprint(&self) -> Digest {
        match self {
            Self::Pinned(pinned) => pinned.fingerprint(),
            Self::Host => host::fingerprint(HOST_TOOLS.split_whitespace().filter_map(host_tool)),
        }
    }

    /// The host's compiler and the host's libstdc++ belong together, so they need no ceiling.
    pub fn max_glibcxx(&self) -> Option<&Version> {
        match self {
            Self::Pinned(pinned) => Some(&pinned.max_glibcxx),
            Self::Host => None,
        }
    }
}

/// Where a build with the host toolchain finds a tool.
pub fn host_tool(name: &str) -> Option<PathBuf> {
    HOST_PATH
        .iter()
        .map(|folder| Path::new(folder).join(name))
        .find(|path| path.is_file())
}
