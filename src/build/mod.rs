//! Building: from a plan to outputs in the store.

mod check;
mod clock;
pub mod develop;
mod failure;
mod fixup;
pub mod forecast;
mod job;
mod jobserver;
pub mod layout;
mod libraries;
pub mod log;
mod provenance;
pub mod sandbox;
mod scheduler;
mod shell;
mod systems;
mod variables;
mod workspace;

pub use systems::PYTHON_FOLDER;

use crate::{
    cache::Caches,
    digest::Digest,
    host::{Machine, rocm::InstalledRocm},
    plan::{DependencyKind, Plan},
    recipe::Catalog,
    source::Fetcher,
    store::Store,
    toolchain::Toolchain,
};
use anyhow::{Result, ensure};
use forecast::{Action, Forecast};
use job::Job;
use sandbox::Site;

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
        let store = Store { root: self.fetcher.root };
        let mut downloaded = Vec::new();
        let forecast = self.download(plan, &Vec::from_iter(wanted), &mut downloaded)?;
        let realized = Realized { outputs: forecast.outputs(), built: Vec::new(), downloaded };
        let unbuilt = forecast.actions().filter(|(_, action)| matches!(action, Action::Build(_)));
        let unbuilt: Vec<_> = unbuilt.map(|(index, _)| &plan.nodes[index].package).collect();
        ensure!(
            self.may_build || unbuilt.is_empty(),
            "--no-build was given, and no cache has a good entry for {}\nhint: push it, or allow the build",
            crate::suggest::listed(unbuilt)
        );
        let mut work = std::collections::BTreeMap::new();
        // Every source first: a missing one should stop the run now, not after an hour.
        for (index, action) in forecast.actions() {
            match action {
                Action::Build(_) => {
                    work.insert(index, self.fetcher.package(&plan.nodes[index].package)?)
                }
                Action::Recheck(_) => work.insert(index, Vec::new()),
                Action::Download(_) | Action::Reuse(_) | Action::External => None,
            };
        }
        if work.is_empty() {
            return Ok(realized);
        }
        scheduler::run(plan, store, &Site::prepare(self)?, &self.caches, self.jobs, work, realized)
    }

    /// Takes all that the caches offer, and forecasts the rest. A bad archive means a build,
    /// whose own dependencies may be on offer in turn.
    fn download(
        &self,
        plan: &Plan,
        wanted: &[usize],
        downloaded: &mut Vec<usize>,
    ) -> Result<Forecast> {
        let store = Store { root: self.fetcher.root };
        loop {
            let forecast = Forecast::new(plan, store, &self.caches, wanted.iter().copied())?;
            let mut is_final = true;
            for (index, action) in forecast.actions() {
                let Action::Download(offer) = action else { continue };
                is_final = false;
                if self.caches.take(offer, &plan.nodes[index].package, store)?.is_some() {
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
        work: impl FnOnce(&Job) -> Result<T>,
    ) -> Result<T> {
        let package = &plan.nodes[index].package;
        ensure!(package.external.is_none(), "{package} is an external, which is never built");
        let outputs = self.realize(plan, plan.direct(index, DependencyKind::Build))?.outputs;
        let (store, site) = (Store { root: self.fetcher.root }, Site::prepare(self)?);
        work(&Job { plan, index, store, site: &site, caches: &self.caches, outputs: &outputs })
    }
}
