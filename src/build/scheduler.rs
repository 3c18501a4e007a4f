//! Runs independent packages side by side, within one budget of jobs.

use super::{
    Realized,
    job::{Job, Made},
    jobserver::Jobserver,
    sandbox::Site,
    systems,
};
use crate::{cache::Caches, plan::Plan, report, store::Store, suggest::listed};
use anyhow::{Result, anyhow, ensure};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    sync::mpsc,
};

/// Does the `work`: for each node, the archives of its sources. After a failure nothing more is
/// started, but what is running may finish, so that its time is not lost.
pub fn run(
    plan: &Plan,
    store: Store,
    site: &Site,
    caches: &Caches,
    jobs: usize,
    work: BTreeMap<usize, Vec<PathBuf>>,
    mut realized: Realized,
) -> Result<Realized> {
    let scratch = store.root.scratch()?;
    let jobserver = Jobserver::new(scratch.path(), jobs)?;
    let mut queue = Queue::new(plan, work.keys().copied().collect());
    let (sender, finished) = mpsc::channel();
    let (mut running, mut failures) = (0, Vec::new());
    std::thread::scope(|threads| -> Result<()> {
        loop {
            let can_start = failures.is_empty() && !queue.ready.is_empty();
            let slots = can_start.then(|| jobserver.acquire()).transpose()?;
            // Waiting for a token takes time, and what ended meanwhile may change what is next.
            let ended = match slots {
                Some(_) => finished.try_recv().ok(),
                None if running > 0 => finished.recv().ok(),
                None => return Ok(()),
            };
            if let Some((index, outcome)) = ended {
                running -= 1;
                match outcome {
                    Ok((output, made)) => {
                        realized.outputs[index] = Some(output);
                        realized.built.extend(Some(index).filter(|_| made == Made::Built));
                        realized
                            .downloaded
                            .extend(Some(index).filter(|_| made == Made::Downloaded));
                        queue.finish(index);
                    }
                    Err(error) if running == 0 && failures.is_empty() => return Err(error),
                    Err(error) => {
                        report::error(&error);
                        if running > 0 {
                            report::line(format_args!("letting {running} more finish first"));
                        }
                        failures.push(&plan.nodes[index].package);
                    }
                }
            } else if let Some(mut slots) = slots
                && let Some((_, index)) = queue.ready.pop_first()
            {
                if !systems::shares_jobs(site, &plan.nodes[index].package) {
                    slots.grow_to(jobserver.jobs / (running + queue.ready.len() + 1));
                }
                running += 1;
                let (outputs, archives, sender) =
                    (realized.outputs.clone(), &work[&index], sender.clone());
                threads.spawn(move || {
                    let job = Job { plan, index, store, site, caches, outputs: &outputs };
                    let outcome = catch_unwind(AssertUnwindSafe(|| job.realize(archives, &slots)));
                    let _ = sender
                        .send((index, outcome.unwrap_or_else(|_| Err(anyhow!("internal error")))));
                    drop(slots);
                });
            }
        }
    })?;
    ensure!(failures.is_empty(), "{} failed, as shown above", listed(failures));
    Ok(realized)
}

/// Tracks which nodes can start. Those with the longest chain of dependents go first.
struct Queue {
    work: BTreeSet<usize>,
    dependents: Vec<Vec<usize>>,
    waiting: Vec<usize>,
    chain: Vec<usize>,
    ready: BTreeSet<(Reverse<usize>, usize)>,
}

impl Queue {
    fn new(plan: &Plan, work: BTreeSet<usize>) -> Self {
        let count = plan.nodes.len();
        let (mut dependents, mut chain) = (vec![Vec::new(); count], vec![0; count]);
        for (index, node) in plan.nodes.iter().enumerate().rev() {
            for (other, _) in &node.dependencies {
                dependents[*other].push(index);
                chain[*other] = chain[*other].max(chain[index] + 1);
            }
        }
        let waiting: Vec<_> = plan.nodes.iter().map(|node| node.dependencies.len()).collect();
        let leaves = (0..count).filter(|index| waiting[*index] == 0).collect();
        let mut queue = Self { work, dependents, waiting, chain, ready: BTreeSet::new() };
        queue.admit(leaves);
        queue
    }

    fn finish(&mut self, index: usize) {
        let freed = self.release_dependents(index);
        self.admit(freed);
    }

    /// A node with nothing to do still waits its turn, since its dependents need what is below it.
    fn admit(&mut self, mut free: Vec<usize>) {
        while let Some(index) = free.pop() {
            if self.work.contains(&index) {
                self.ready.insert((Reverse(self.chain[index]), index));
            } else {
                free.extend(self.release_dependents(index));
            }
        }
    }

    fn release_dependents(&mut self, index: usize) -> Vec<usize> {
        let mut dependents = std::mem::take(&mut self.dependents[index]);
        dependents.retain(|dependent| {
            self.waiting[*dependent] -= 1;
            self.waiting[*dependent] == 0
        });
        dependents
    }
}
