//! Which packages can start, and which of them should.

use crate::plan::Plan;
use std::{cmp::Reverse, collections::BTreeSet, time::Duration};

pub struct Queue {
    /// For each node that has work, how long it is expected to take.
    times: Vec<Option<Duration>>,
    dependents: Vec<Vec<usize>>,
    waiting: Vec<usize>,
    /// How long the slowest chain of each node's dependents takes.
    after: Vec<Duration>,
    ready: BTreeSet<(Reverse<Duration>, usize)>,
}

impl Queue {
    pub fn new(plan: &Plan, times: Vec<Option<Duration>>) -> Self {
        let count = plan.nodes.len();
        let (mut dependents, mut after) = (vec![Vec::new(); count], vec![Duration::ZERO; count]);
        for (index, node) in plan.nodes.iter().enumerate().rev() {
            for (other, _) in &node.dependencies {
                dependents[*other].push(index);
                after[*other] = after[*other].max(after[index] + times[index].unwrap_or_default());
            }
        }
        let waiting: Vec<_> = plan
            .nodes
            .iter()
            .map(|node| node.dependencies.len())
            .collect();
        let leaves = (0..count).filter(|index| waiting[*index] == 0).collect();
        let mut queue = Self {
            times,
            dependents,
            waiting,
            after,
            ready: BTreeSet::new(),
        };
        queue.admit(leaves);
        queue
    }

    /// The head of the longest path comes first.
    pub fn ready(&self) -> impl ExactSizeIterator<Item = usize> {
        self.ready.iter().map(|(_, index)| *index)
    }

    /// How long a node that has run for `elapsed` and its dependents still take, side by side.
    pub fn path_from(&self, index: usize, elapsed: Duration) -> Duration {
        self.times[index]
            .unwrap_or_default()
            .saturating_sub(elapsed)
            + self.after[index]
    }

    pub fn take(&mut self, index: usize) {
        self.ready.remove(&self.rank(index));
    }

    pub fn put_back(&mut self, index: usize) {
        self.ready.insert(self.rank(index));
    }

    pub fn finish(&mut self, index: usize) {
        let freed = self.release_dependents(index);
        self.admit(freed);
    }

    fn rank(&self, index: usize) -> (Reverse<Duration>, usize) {
        (Reverse(self.path_from(index, Duration::ZERO)), index)
    }

    /// A node with nothing to do still waits its turn, since its dependents need what is below it.
    fn admit(&mut self, mut free: Vec<usize>) {
        while let Some(index) = free.pop() {
            match self.times[index] {
                Some(_) => self.put_back(index),
                None => free.extend(self.release_dependents(index)),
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
