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
        let found = bwrap.or_diagnose(|| {
            diagnostic!("bubblewrap is not installed")
                .hint("install the `bubblewrap` package, or use the pinned toolchain, which has it")
        });
        let obstacle = found
            .and_then(|path| bubblewrap::probe(path, Isolation::Namespaces))
            .err();
        let isolation = match obstacle {
            None => Isolation::Namespaces,
            Some(_)
                if bwrap.is_some_and(|path| bubblewrap::probe(path, Isolation::Mounts).is_ok()) =>
            {
                Isolation::Mounts
            }
            Some(_) if confine::has_landlock() => Isolation::Landlock,
            Some(_) => Isolation::Environment,
        };
        let obstacle = obstacle.map(|error| match isolation {
            Isolation::Mounts => diagnostic!("this host refuses network namespaces")
                .hint("raise the sysctl user.max_net_namespaces; `--offline` does not close a build's network")
                .detail(error.root_cause())
                .into(),
            _ => error,
        });
        Self {
            isolation,
            obstacle,
        }
    }
}

/// What a build can do on this host at a level, and cannot with all namespaces.
pub fn gaps(isolation: Isolation) -> String {
    match isolation {
        Isolation::Namespaces => String::new(),
        Isolation::Mounts => "builds can reach the network".into(),
        Isolation::Landlock => format!(
            "builds see real paths, and can {}",
            confine::landlock_gaps().join(", ")
        ),
        Isolation::Environment => "builds see real paths, and can do all that you can".into(),
    }
}
