//! Gets outputs into the store, from a cache or by building them.

use super::run::{self, Realized, Sources};
use crate::{
    builder::{
        Builder,
        reporting::timings,
        sandbox::setup::SandboxSetup,
        schedule::forecast::{self, Action, Forecast},
        steps::omission,
        unit::Unit,
        usage,
    },
    diagnostic::{Hint, Kind, event, rocbuild},
    host::memory,
    plan::{DependencyKind, NodeId, Package, Plan, package::Location},
    text::listed,
};
use anyhow::{Result, ensure};

impl Builder<'_> {
    /// Makes sure that the store has the `wanted` nodes. The caller holds the root's lock.
    pub fn realize(
        &self,
        plan: &Plan,
        wanted: impl IntoIterator<Item = NodeId>,
    ) -> Result<Realized> {
        let mut downloaded = Vec::new();
        let forecast = self.download(plan, &Vec::from_iter(wanted), &mut downloaded)?;
        if !self.may_build {
            refuse_builds(plan, &forecast)?;
        }
        let mut realized = Realized {
            outputs: forecast.outputs(plan),
            built: Vec::new(),
            downloaded,
        };
        let sources = self.gather_sources(plan, &forecast)?;
        if !sources.is_empty() {
            realized = run::all(self, plan, sources, realized)?;
        } else if let Some(path) = &self.timings {
            timings::write(path, plan, &[], self.jobs);
        }
        if !realized.built.is_empty() || !realized.downloaded.is_empty() {
            self.warn_of_mixed_builds(plan)?;
        }
        for id in plan.ids().filter(|id| !realized.built.contains(id)) {
            if let Some(record) = self.store().record(plan.nodes[id].key)? {
                omission::recall(plan.package(id), &record)?;
            }
        }
        Ok(realized)
    }

    /// A library that is not reproducible may have been built again since its dependent was.
    fn warn_of_mixed_builds(&self, plan: &Plan) -> Result<()> {
        let store = self.store();
        for id in plan.installed() {
            if let Some(record) = store.find(plan.nodes[id].key)?
                && let Some(other) = forecast::mismatched_dependency(plan, id, &record, store)?
            {
                event::warn(
                    diagnostic!(
                        "{} was built against other bytes of {other} than this root has",
                        plan.package(id)
                    )
                    .hint(Hint::run(
                        "{} shows what varies; an empty --root builds both anew",
                        rocbuild("reproduce").argument(&other.name),
                    )),
                );
            }
        }
        Ok(())
    }

    /// Finds the faults that need no network before anything is built. Downloads are left for
    /// later, so that they overlap with builds.
    fn gather_sources(&self, plan: &Plan, forecast: &Forecast) -> Result<Sources> {
        let limit = memory::limit(self.machine);
        let mut sources = Sources::new();
        for (id, action) in forecast.actions() {
            let package = plan.package(id);
            let archives = match action {
                Action::Build(_) => {
                    if let Some(limit) = &limit {
                        usage::ensure_room(self.fetcher.root, package, limit)?;
                    }
                    usage::ensure_disk(self.fetcher.root, package)?;
                    if self.may_download(package) {
                        None
                    } else {
                        Some(self.fetcher.package(package)?)
                    }
                }
                Action::Recheck(_) => Some(Vec::new()),
                Action::Download(_) | Action::Reuse(_) | Action::External => continue,
            };
            sources.insert(id, archives);
        }
        Ok(sources)
    }

    fn may_download(&self, package: &Package) -> bool {
        let mut has_remote_source = false;
        for source in &package.sources {
            match &source.location {
                // Fetching a branch is an error, which should come at once.
                Location::Branch { .. } => return false,
                Location::Folder { .. } => {}
                Location::Url { url, .. } if url.starts_with("file:") => {}
                _ => has_remote_source = true,
            }
        }
        has_remote_source && !self.fetcher.offline
    }

    /// Gets all that a node's build needs, and then calls `work`.
    pub(super) fn with_unit<T>(
        &self,
        plan: &Plan,
        id: NodeId,
        work: impl FnOnce(&Unit) -> Result<T>,
    ) -> Result<T> {
        let package = plan.package(id);
        ensure!(
            package.external.is_none(),
            "{package} is an external, which is never built"
        );
        let realized = self.realize(plan, plan.direct(id, DependencyKind::Build))?;
        let setup = SandboxSetup::prepare(self)?;
        work(&Unit {
            plan,
            id,
            store: self.store(),
            setup: &setup,
            caches: &self.caches,
            outputs: &realized.outputs,
        })
    }
}

fn refuse_builds(plan: &Plan, forecast: &Forecast) -> Result<()> {
    let missing: Vec<_> = forecast.builds().map(|id| plan.package(id)).collect();
    ensure!(
        missing.is_empty(),
        diagnostic!(
            "--no-build was given, and no cache has a good entry for {}",
            listed(missing)
        )
        .kind(Kind::CacheMiss)
        .hint("push it, or allow the build")
    );
    Ok(())
}
