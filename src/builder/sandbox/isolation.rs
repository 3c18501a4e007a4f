//! How well this host can keep a build apart.

use crate::builder::{sandbox::bubblewrap, sandbox::confine};
use crate::diagnostic::Diagnose;
use crate::root::Isolation;
use anyhow::Error;
use std::path::Path;

pub struct Support {
    pub isolation: Isolation,
    /// Why there are no namespaces, with the remedies.
    pub obstacle: Option<Error>,
}

impl Support {
    pub fn probe(bwrap: Option<&Path>) -> Self {
        let bwrap = bwrap.or_diagnose(|| {
            diagnostic!("bubblewrap is not installed")
                .hint("install the `bubblewrap` package, or use the pinned toolchain, which has it")
        });
        let obstacle = bwrap.and_then(bubblewrap::probe).err();
        let isolation = match obstacle {
            None => Isolation::Namespaces,
            Some(_) if confine::has_landlock() => Isolation::Landlock,
            Some(_) => Isolation::Environment,
        };
        Self {
            isolation,
            obstacle,
        }
    }
}
