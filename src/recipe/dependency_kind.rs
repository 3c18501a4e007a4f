//! The ways in which one package can need another.

use serde::Serialize;

/// From the weakest to the strongest: each is needed wherever those before it are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DependencyKind {
    Build,
    Dev,
    Run,
}

impl DependencyKind {
    pub const ALL: [Self; 3] = [Self::Build, Self::Dev, Self::Run];

    pub fn name(self) -> &'static str {
        match self {
            Self::Build => "build",
            Self::Dev => "dev",
            Self::Run => "run",
        }
    }
}
