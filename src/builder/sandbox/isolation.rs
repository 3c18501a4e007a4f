//! How well this host can keep a build apart.

use super::{bubblewrap, confine};
use crate::{diagnostic::Diagnose, root::Isolation};
use anyhow::Error;
use std::path::Path;

const NETWORK_REMEDY: &str =
    "raise the sysctl user.max_net_namespaces; `--offline` does not close a build's network";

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
        let probed = found.and_then(|path| bubblewrap::probe(path, Isolation::Namespaces));
        let has_mounts = |path| bubblewrap::probe(path, Isolation::Mounts).is_ok();
        let (isolation, obstacle) = match probed {
            Ok(()) => (Isolation::Namespaces, None),
            Err(error) if bwrap.is_some_and(has_mounts) => {
                let refusal = diagnostic!("this host refuses network namespaces")
                    .detail(error.root_cause())
                    .hint(NETWORK_REMEDY);
                (Isolation::Mounts, Some(refusal.into()))
            }
            Err(error) if confine::has_landlock() => (Isolation::Landlock, Some(error)),
            Err(error) => (Isolation::Environment, Some(error)),
        };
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
