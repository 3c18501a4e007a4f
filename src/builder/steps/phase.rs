//! The stages of a build.

use std::fmt;

/// In the order in which a build goes through them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Copies a checkout, in place of `Unpack`.
    Copy,
    Unpack,
    Patch,
    /// Makes the sandbox.
    SetUp,
    /// The recipe's checks of the host.
    Probe,
    /// The recipe's `before` scripts.
    Prepare,
    Configure,
    Build,
    /// Upstream's tests.
    Test,
    Install,
    /// The recipe's `after` scripts.
    Finish,
    FixUp,
    Check,
    Store,
}

impl Phase {
    /// As in logs and messages. The timings chart also uses it as a CSS class.
    pub fn name(self) -> &'static str {
        match self {
            Self::Copy => "copy",
            Self::Unpack => "unpack",
            Self::Patch => "patch",
            Self::SetUp => "set-up",
            Self::Probe => "probe",
            Self::Prepare => "prepare",
            Self::Configure => "configure",
            Self::Build => "build",
            Self::Test => "test",
            Self::Install => "install",
            Self::Finish => "finish",
            Self::FixUp => "fix-up",
            Self::Check => "check",
            Self::Store => "store",
        }
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
