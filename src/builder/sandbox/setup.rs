//! What all the sandboxes of one run share.

use super::{
    isolation::{self, Support},
    layout::Layout,
};
use crate::{
    builder::{Builder, toolchain},
    diagnostic, event, files,
    host::{memory, rocm},
    key::OutputId,
    root::{Isolation, Root},
    toolchain::Toolchain,
};
use anyhow::{Context, Result, ensure};
use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

#[derive(Clone)]
pub struct SandboxSetup<'a> {
    pub toolchain: &'a Toolchain,
    /// The fixed one, except in the copy that a workspace holds.
    pub layout: Layout,
    pub isolation: Isolation,
    /// Absent where namespaces are refused, so that builds run at real paths.
    pub bwrap: Option<PathBuf>,
    pub another_date: bool,
    pub from_scratch: bool,
    pub memory: Option<memory::Limit>,
    /// The toolchain's real folder, if it is the pinned one.
    pub pinned_folder: Option<PathBuf>,
    /// Parts of other ROCms that the host's `/usr` would bring in.
    pub hidden: Vec<PathBuf>,
    /// The outputs that this run has found to be intact.
    pub rehashed: Arc<Mutex<HashSet<OutputId>>>,
}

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
                .install_toolchain()?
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
            None => builder.install_toolchain()?,
            Some(obstacle) if isolation == Isolation::Mounts => {
                accept(builder, isolation, obstacle)?;
                builder.install_toolchain()?
            }
            Some(obstacle) => {
                accept(builder, isolation, obstacle)?;
                check_real_paths(fetcher.root, &hidden)?;
                pinned
                    .map(|it| toolchain::install_in_place(it, machine, fetcher))
                    .transpose()?
            }
        };
        Ok(Self {
            toolchain: builder.toolchain,
            layout,
            isolation,
            bwrap: bwrap.filter(|_| isolation >= Isolation::Mounts),
            another_date: builder.another_date,
            from_scratch: builder.from_scratch,
            memory: memory::limit(machine),
            pinned_folder,
            hidden,
            rehashed: Arc::default(),
        })
    }

    /// The same for a build in this folder. Without namespaces, it sees the real paths.
    pub fn at(&self, folder: &Path, source: &Path) -> Self {
        let mut setup = self.clone();
        if self.bwrap.is_none() {
            let toolchain = self
                .pinned_folder
                .as_ref()
                .unwrap_or(&self.layout.toolchain);
            let layout = Layout::under(&files::resolve(folder), toolchain.clone());
            setup.layout = Layout {
                source: files::resolve(source),
                ..layout
            };
        }
        setup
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
            .hint("such outputs cannot be pushed; `rocbuild doctor` gives the remedy"),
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
