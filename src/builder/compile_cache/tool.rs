//! What launchers stand in for.

use std::str::FromStr;

#[derive(Clone, Copy, PartialEq)]
pub enum ClangTool {
    Linker,
    Bundler,
    /// A compile, or any later job of a driver that compiles HIP. The first argument is its program.
    Job,
    /// One of the recipe's pure tools, which is the first argument.
    Pure,
}

impl ClangTool {
    pub const ALL: [Self; 4] = [Self::Linker, Self::Bundler, Self::Job, Self::Pure];

    pub fn name(self) -> &'static str {
        match self {
            Self::Linker => "lld",
            Self::Bundler => "clang-offload-bundler",
            Self::Job => "clang-job",
            Self::Pure => "pure-tool",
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
