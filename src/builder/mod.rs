//! Building: from a plan to outputs in the store.

pub mod compile_cache;
mod executor;
mod micromamba;
mod output;
mod reporting;
mod sandbox;
mod schedule;
mod steps;
mod toolchain;
mod unit;
pub mod usage;
mod workspace;

pub use executor::{
    local::{develop::Checkout, run::Realized},
    slurm,
};
pub use reporting::log;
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
    /// Whether builds do without the compiles, links and unfinished work of earlier builds.
    pub from_scratch: bool,
    /// Whether builds run clang with no preloaded hook, launchers, compile cache or jemalloc.
    pub plain_clang: bool,
    /// Whether the output of builds is sent as events, besides going to their logs.
    pub verbose: bool,
    /// Where to write a chart of the run.
    pub timings: Option<std::path::PathBuf>,
}

impl<'a> Builder<'a> {
    fn store(&self) -> Store<'a> {
        Store::new(self.fetcher.root)
    }
}
