//! Building: from a plan to outputs in the store.

pub mod executor;
mod output;
pub mod record;
pub mod sandbox;
pub mod schedule;
mod steps;
mod toolchain;
mod unit;
mod usage;
mod workspace;

pub use executor::{local::develop::Checkout, slurm};
pub use record::log;
pub use sandbox::{confine::Confinement, isolation, setup::SandboxSetup};
pub use schedule::forecast;

use crate::{
    cache::Caches,
    digest::Digest,
    host::{Machine, memory, rocm::InstalledRocm},
    plan::{DependencyKind, Package, Plan, package::Location},
    recipe::Catalog,
    source::Fetcher,
    store::Store,
    text::listed,
    toolchain::Toolchain,
};
use anyhow::{Result, ensure};
use forecast::{Action, Forecast};
use record::timings;
use schedule::scheduler;
use unit::Unit;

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
    /// Whether builds do without cached device links and unfinished work.
    pub from_scratch: bool,
    /// Where to write a chart of the run.
    pub timings: Option<std::path::PathBuf>,
}

/// What became of each node of a plan.
pub struct Realized {
    /// Absent for externals, and for packages that nothing needed.
    pub outputs: Vec<Option<Digest>>,
    /// The nodes that were really built.
    pub built: Vec<usize>,
    pub downloaded: Vec<usize>,
}

impl Builder<'_> {
    /// Makes sure that the store has the `wanted` nodes. The caller holds the root's lock.
    pub fn realize(
        &self,
        plan: &Plan,
        wanted: impl IntoIterator<Item = usize>,
    ) -> Result<Realized> {
        let store = Store {
            root: self.fetcher.root,
        };
        let mut downloaded = Vec::new();
        let forecast = self.download(plan, &Vec::from_iter(wanted), &mut downloaded)?;
        let realized = Realized {
            outputs: forecast.outputs(),
            built: Vec::new(),
            downloaded,
        };
        let unbuilt = forecast
            .actions()
            .filter(|(_, action)| matches!(action, Action::Build(_)));
        let unbuilt: Vec<_> = unbuilt
            .map(|(index, _)| &plan.nodes[index].package)
            .collect();
        ensure!(
            self.may_build || unbuilt.is_empty(),
            "--no-build was given, and no cache has a good entry for {}\nhint: push it, or allow the build",
            listed(unbuilt)
        );
        let mut work = scheduler::Work::new();
        let limit = memory::limit(self.machine);
        for (index, action) in forecast.actions() {
            let package = &plan.nodes[index].package;
            match action {
                Action::Build(_) => {
                    limit
                        .iter()
                        .try_for_each(|limit| usage::ensure_room(store.root, package, limit))?;
                    // What needs no network is settled now; the rest comes while others build.
                    let archives =
                        (!self.may_download(package)).then(|| self.fetcher.package(package));
                    work.insert(index, archives.transpose()?)
                }
                Action::Recheck(_) => work.insert(index, Some(Vec::new())),
                Action::Download(_) | Action::Reuse(_) | Action::External => None,
            };
        }
        if work.is_empty() {
            self.timings
                .iter()
                .for_each(|path| timings::write(path, plan, &[], self.jobs));
            return Ok(realized);
        }
        scheduler::run(self, plan, work, realized)
    }

    fn may_download(&self, package: &Package) -> bool {
        let mut locations = package.sources.iter().map(|source| &source.location);
        !self.fetcher.offline
            && !locations
                .clone()
                .any(|location| matches!(location, Location::Branch { .. }))
            && locations
                .any(|it| !matches!(it, Location::Url { url, .. } if url.starts_with("file:")))
    }

    /// Takes all that the caches offer, and forecasts the rest. A bad archive means a build,
    /// whose own dependencies may be on offer in turn.
    pub fn download(
        &self,
        plan: &Plan,
        wanted: &[usize],
        downloaded: &mut Vec<usize>,
    ) -> Result<Forecast> {
        let store = Store {
            root: self.fetcher.root,
        };
        loop {
            let forecast = Forecast::new(plan, store, &self.caches, wanted.iter().copied())?;
            let mut is_final = true;
            for (index, action) in forecast.actions() {
                let Action::Download(offer) = action else {
                    continue;
                };
                is_final = false;
                if self
                    .caches
                    .take(offer, &plan.nodes[index].package, store)?
                    .is_some()
                {
                    downloaded.push(index);
                    forecast::remember(plan, index, store)?;
                }
            }
            if is_final {
                return Ok(forecast);
            }
        }
    }

    /// Gets all that a node's build needs, and hands its job to `work`.
    fn with_job<T>(
        &self,
        plan: &Plan,
        index: usize,
        work: impl FnOnce(&Unit) -> Result<T>,
    ) -> Result<T> {
        let package = &plan.nodes[index].package;
        ensure!(
            package.external.is_none(),
            "{package} is an external, which is never built"
        );
        let outputs = self
            .realize(plan, plan.direct(index, DependencyKind::Build))?
            .outputs;
        let (store, setup) = (
            Store {
                root: self.fetcher.root,
            },
            SandboxSetup::prepare(self)?,
        );
        work(&Unit {
            plan,
            index,
            store,
            setup: &setup,
            caches: &self.caches,
            outputs: &outputs,
        })
    }
}
