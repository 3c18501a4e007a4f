//! Takes from the caches what would otherwise be built.

use crate::{
    builder::{
        Builder,
        schedule::forecast::{self, Action, Forecast},
    },
    plan::{NodeId, Plan},
};
use anyhow::Result;

impl Builder<'_> {
    /// Takes all that the caches offer, adds it to `downloaded`, and forecasts the rest.
    pub fn download(
        &self,
        plan: &Plan,
        wanted: &[NodeId],
        downloaded: &mut Vec<NodeId>,
    ) -> Result<Forecast> {
        let store = self.store();
        // A bad archive means a build, whose dependencies may be on offer too, so forecast again.
        loop {
            let forecast = Forecast::new(plan, store, &self.caches, wanted.iter().copied())?;
            let mut is_final = true;
            for (id, action) in forecast.actions() {
                let Action::Download(offer) = action else {
                    continue;
                };
                is_final = false;
                if self.caches.take(offer, plan.package(id), store)?.is_some() {
                    downloaded.push(id);
                    forecast::remember(plan, id, store)?;
                }
            }
            if is_final {
                return Ok(forecast);
            }
        }
    }
}
