//! What a build's set-up and the shim agree on: the replaced tools, and the variables.

use std::str::FromStr;

/// The variables through which a build configures the shim.
pub mod variable {
    /// The folder of cached links.
    pub const CACHE: &str = "ROCBUILD_LINK_CACHE";
    /// The folder of the drivers' queues and of the slots.
    pub const QUEUES: &str = "ROCBUILD_LINK_QUEUES";
    /// How many links the whole build may run at once, given its memory.
    pub const LINKS: &str = "ROCBUILD_LINKS";
    /// How many jobs the build may run without a token.
    pub const JOBS: &str = "JOBS";
    /// The FIFO of tokens for further jobs, if the build shares them.
    pub const JOBSERVER: &str = "ROCBUILD_JOBSERVER";
}

#[derive(Clone, Copy, PartialEq)]
pub enum ClangTool {
    Linker,
    Bundler,
}

impl ClangTool {
    pub const ALL: [Self; 2] = [Self::Linker, Self::Bundler];

    pub fn name(self) -> &'static str {
        match self {
            Self::Linker => "lld",
            Self::Bundler => "clang-offload-bundler",
        }
    }
}

impl FromStr for ClangTool {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|tool| tool.name() == name);
        known.ok_or_else(|| format!("rocbuild does not replace {name}"))
    }
}
