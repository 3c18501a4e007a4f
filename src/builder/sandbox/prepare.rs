//! Chooses how the builds of one run are isolated.

use super::{
    isolation::{self, Support},
    layout::Layout,
    setup::SandboxSetup,
};
use crate::{
    builder::Builder,
    diagnostic,
    diagnostic::{Hint, event, rocbuild},
    files,
    host::{memory, rocm},
    root::{Isolation, Root},
    toolchain::Toolchain,
};
use anyhow::{Context, Result, ensure};
use std::{path::PathBuf, sync::Arc};

impl<'a> SandboxSetup<'a> {
    /// Finds the strongest isolation that works here, and installs the toolchain for it.
    pub fn prepare(builder: &Builder<'a>) -> Result<Self> {
        let machine = builder.machine;
        let fetcher = &builder.fetcher;
        let layout = Layout::fixed(builder.toolchain.kind());
        let pinned = match builder.toolchain {
            Toolchain::Pinned(pinned) => Some(&**pinned),
            Toolchain::Host(_) => None,
        };
        // Prefer the host's: AppArmor may allow namespaces to that program alone.
        let bwrap = match machine.program("bwrap") {
            Some(path) => Some(path),
            None => builder
                .install_for_sandbox()?
                .map(|folder| folder.join("bin/bwrap")),
        };
        let Support {
            isolation,
            obstacle,
        } = Support::probe(bwrap.as_deref());
        let hidden = match pinned {
            Some(_) => Vec::new(),
            None => rocm::strays(builder.catalog, builder.rocm.map(|rocm| &*rocm.path))?,
        };
        let pinned_folder = match obstacle {
            None => builder.install_for_sandbox()?,
            Some(obstacle) if isolation == Isolation::Mounts => {
                accept(builder, isolation, obstacle)?;
                builder.install_for_sandbox()?
            }
            Some(obstacle) => {
                accept(builder, isolation, obstacle)?;
                check_real_paths(fetcher.root, &hidden)?;
                pinned.map(|it| builder.install_in_place(it)).transpose()?
            }
        };
        Ok(Self {
            toolchain: builder.toolchain,
            layout,
            isolation,
            bwrap: bwrap.filter(|_| isolation >= Isolation::Mounts),
            another_date: builder.another_date,
            from_scratch: builder.from_scratch,
            plain_clang: builder.plain_clang,
            verbose: builder.verbose,
            memory: memory::limit(machine),
            pinned_folder,
            hidden,
            rehashed: Arc::default(),
        })
    }
}

/// Announces a weaker isolation, if the user's requirement allows it.
fn accept(builder: &Builder, isolation: Isolation, obstacle: anyhow::Error) -> Result<()> {
    let root = builder.fetcher.root;
    if isolation < root.least_isolation {
        let required = root.least_isolation;
        return Err(obstacle).context(format!(
            "isolation `{required}` is required, and this host offers only `{isolation}`"
        ));
    }
    let reason = diagnostic::brief(&obstacle);
    event::warn(
        diagnostic!("building with isolation `{isolation}`, because {reason}")
            .detail(isolation::gaps(isolation))
            .hint(Hint::run(
                "such outputs cannot be pushed; {} gives the remedy",
                rocbuild("doctor"),
            )),
    );
    Ok(())
}

/// For builds without namespaces.
fn check_real_paths(root: &Root, hidden: &[PathBuf]) -> Result<()> {
    if let Some(path) = hidden.first() {
        event::warn(format!(
            "another ROCm cannot be hidden: builds see {}",
            path.display()
        ));
    }
    let path = files::resolve(root.path()).display().to_string();
    ensure!(
        path.chars()
            .all(|c| c.is_alphanumeric() || "/._-+@".contains(c)),
        diagnostic!("builds would run inside {path}, and build tools split such a path")
            .hint("choose a --root of letters, digits and . _ - + @")
    );
    Ok(())
}
