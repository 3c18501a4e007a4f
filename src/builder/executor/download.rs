//! Takes from the caches what would otherwise be built.

use crate::{
    builder::{
        Builder,
        schedule::forecast::{self, Action, Forecast},
    },
    host::threads,
    plan::{NodeId, Plan},
};
use anyhow::Result;
use std::cmp::Reverse;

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
            let mut offers = Vec::new();
            for (id, action) in forecast.actions() {
                if let Action::Download(offer) = action {
                    offers.push((id, offer));
                }
            }
            if offers.is_empty() {
                downloaded.sort();
                return Ok(forecast);
            }
            // The largest archive starts first, so that the others are done beside it.
            offers.sort_by_key(|(_, offer)| Reverse(offer.download_bytes()));
            let caches = &self.caches;
            let taken = threads::map_in_stages(
                &offers,
                |&(id, offer)| caches.fetch(offer, plan.package(id), store),
                |&(id, _), fetched| -> Result<_> {
                    let Some(fetched) = fetched? else {
                        return Ok(None);
                    };
                    fetched.publish(store)?;
                    forecast::remember(plan, id, store)?;
                    Ok(Some(id))
                },
            );
            for id in taken {
                downloaded.extend(id?);
            }
        }
    }
}
