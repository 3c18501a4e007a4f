//! The compilers and build tools that every build is given.

pub mod host;
pub mod pinned;

use crate::{digest::Digest, host::Machine, recipe::Version};
use host::HostTools;
use pinned::Pinned;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
    Host(HostTools),
}

impl Toolchain {
    pub fn new(kind: ToolchainKind, machine: &Machine) -> Self {
        match kind {
            ToolchainKind::Pinned => Self::Pinned(Box::new(Pinned::built_in())),
            ToolchainKind::Host => Self::Host(HostTools::find(machine)),
        }
    }

    pub fn kind(&self) -> ToolchainKind {
        match self {
            Self::Pinned(_) => ToolchainKind::Pinned,
            Self::Host(_) => ToolchainKind::Host,
        }
    }

    /// What the toolchain adds to every key. It is known without installing or running anything.
    pub fn fingerprint(&self) -> Digest {
        match self {
            Self::Pinned(pinned) => pinned.fingerprint(),
            Self::Host(tools) => tools.fingerprint(),
        }
    }

    /// The host's compiler and the host's libstdc++ belong together, so they need no ceiling.
    pub fn max_glibcxx(&self) -> Option<&Version> {
        match self {
            Self::Pinned(pinned) => Some(&pinned.max_glibcxx),
            Self::Host(_) => None,
        }
    }
}
