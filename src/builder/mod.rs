//! Building: from a plan to outputs in the store.

mod executor;
mod micromamba;
mod output;
mod record;
mod sandbox;
mod schedule;
pub mod shim;
mod steps;
mod toolchain;
mod unit;
pub mod usage;
mod workspace;

pub use executor::{
    local::{develop::Checkout, run::Realized},
    slurm,
};
pub use record::log;
pub use sandbox::{confine::Confinement, isolation, setup::SandboxSetup};
pub use schedule::forecast;

use crate::{
    cache::Caches,
    host::{Machine, rocm::InstalledRocm},
    recipe::Catalog,
    source::Fetcher,
    store::Store,
    toolchain::{Toolchain, ToolchainKind},
};

/// The prefix that every build with namespaces is for.
pub fn fixed_prefix() -> std::path::PathBuf {
    sandbox::layout::Layout::fixed(ToolchainKind::Pinned).prefix
}

/// All that building needs, apart from the plan.
pub struct Builder<'a> {
    pub machine: &'a Machine,
    pub catalog: &'a Catalog,
    pub toolchain: &'a Toolchain,
    pub rocm: Option<&'a InstalledRocm>,
    pub fetcher: Fetcher<'a>,
    pub caches: Caches,
    pub jobs: usize,
    /// If not, a package that is in neither the store nor a cache is an error.
    pub may_build: bool,
    /// Whether builds see a clock that is set back.
    pub another_date: bool,
    /// Whether builds do without cached compiles and links, the allocator, and unfinished work.
    pub from_scratch: bool,
    /// Where to write a chart of the run.
    pub timings: Option<std::path::PathBuf>,
}

impl<'a> Builder<'a> {
    fn store(&self) -> Store<'a> {
        Store::new(self.fetcher.root)
    }
}
