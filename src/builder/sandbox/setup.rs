//! What all the sandboxes of one run share.

use super::layout::Layout;
use crate::{digest::key::OutputId, files, host::memory, root::Isolation, toolchain::Toolchain};
use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

#[derive(Clone)]
pub struct SandboxSetup<'a> {
    pub toolchain: &'a Toolchain,
    /// The fixed layout. Only `at` gives a setup another, for a build without namespaces.
    pub layout: Layout,
    pub isolation: Isolation,
    /// Absent where namespaces are refused, so that builds run at real paths.
    pub bwrap: Option<PathBuf>,
    pub another_date: bool,
    pub from_scratch: bool,
    pub plain_clang: bool,
    pub verbose: bool,
    pub memory: Option<memory::Limit>,
    /// The real folder of the pinned toolchain. Absent with the host's toolchain.
    pub pinned_folder: Option<PathBuf>,
    /// Parts of other ROCms that the host's `/usr` would bring in.
    pub hidden: Vec<PathBuf>,
    /// The outputs that this run has found to be intact.
    pub rehashed: Arc<Mutex<HashSet<OutputId>>>,
}

impl SandboxSetup<'_> {
    /// The setup for one build in `folder`. Without namespaces, that build sees the real paths.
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
