//! Which packages can start, and which of them should start first.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

/// One node of the graph.
pub struct Entry<Id> {
    pub id: Id,
    pub dependencies: Vec<Id>,
    /// How long its work is expected to take. `None` if it has no work.
    pub time: Option<Duration>,
}

struct State<Id> {
    time: Option<Duration>,
    dependents: Vec<Id>,
    unfinished_dependencies: usize,
    /// How long the slowest chain of its dependents takes.
    time_after: Duration,
}

pub struct Queue<Id> {
    nodes: BTreeMap<Id, State<Id>>,
    ready: BTreeSet<(Reverse<Duration>, Id)>,
}

impl<Id: Copy + Ord> Queue<Id> {
    /// Each entry comes after its dependencies.
    pub fn new(entries: &[Entry<Id>]) -> Self {
        let mut queue = Self {
            nodes: BTreeMap::new(),
            ready: BTreeSet::new(),
        };
        let mut leaves = Vec::new();
        for entry in entries {
            let state = State {
                time: entry.time,
                dependents: Vec::new(),
                unfinished_dependencies: entry.dependencies.len(),
                time_after: Duration::ZERO,
            };
            queue.nodes.insert(entry.id, state);
            if entry.dependencies.is_empty() {
                leaves.push(entry.id);
            }
        }
        for entry in entries.iter().rev() {
            let path = queue.path_from(entry.id, Duration::ZERO);
            for dependency in &entry.dependencies {
                let dependency = queue.state(*dependency);
                dependency.dependents.push(entry.id);
                dependency.time_after = dependency.time_after.max(path);
            }
        }
        queue.admit(leaves);
        queue
    }

    /// The nodes that can start. The head of the longest path comes first.
    pub fn ready(&self) -> impl ExactSizeIterator<Item = Id> {
        self.ready.iter().map(|(_, id)| *id)
    }

    /// The time left for a node that has run for `elapsed`, plus its slowest chain of dependents.
    pub fn path_from(&self, id: Id, elapsed: Duration) -> Duration {
        let node = &self.nodes[&id];
        node.time.unwrap_or_default().saturating_sub(elapsed) + node.time_after
    }

    pub fn take(&mut self, id: Id) {
        self.ready.remove(&self.rank(id));
    }

    pub fn put_back(&mut self, id: Id) {
        self.ready.insert(self.rank(id));
    }

    pub fn finish(&mut self, id: Id) {
        let unblocked = self.release_dependents(id);
        self.admit(unblocked);
    }

    fn state(&mut self, id: Id) -> &mut State<Id> {
        self.nodes.get_mut(&id).expect("every node has an entry")
    }

    fn rank(&self, id: Id) -> (Reverse<Duration>, Id) {
        (Reverse(self.path_from(id, Duration::ZERO)), id)
    }

    /// A node without work finishes as soon as its dependencies have. It must not finish sooner,
    /// because its dependents need its dependencies too.
    fn admit(&mut self, mut unblocked: Vec<Id>) {
        while let Some(id) = unblocked.pop() {
            if self.nodes[&id].time.is_some() {
                self.put_back(id);
            } else {
                unblocked.extend(self.release_dependents(id));
            }
        }
    }

    /// Returns the dependents that waited for nothing else.
    fn release_dependents(&mut self, id: Id) -> Vec<Id> {
        let mut unblocked = Vec::new();
        for dependent in std::mem::take(&mut self.state(id).dependents) {
            let state = self.state(dependent);
            state.unfinished_dependencies -= 1;
            if state.unfinished_dependencies == 0 {
                unblocked.push(dependent);
            }
        }
        unblocked
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// Each row is a node, its dependencies, and the seconds that its work takes.
    pub fn queue(rows: &[(char, &str, Option<u64>)]) -> Queue<char> {
        let mut entries = Vec::new();
        for &(id, dependencies, seconds) in rows {
            entries.push(Entry {
                id,
                dependencies: dependencies.chars().collect(),
                time: seconds.map(Duration::from_secs),
            });
        }
        Queue::new(&entries)
    }

    fn ready(queue: &Queue<char>) -> String {
        queue.ready().collect()
    }

    fn complete(queue: &mut Queue<char>, id: char) {
        queue.take(id);
        queue.finish(id);
    }

    #[test]
    fn a_node_waits_for_all_its_dependencies() {
        let mut queue = queue(&[('a', "", Some(1)), ('b', "", Some(1)), ('c', "ab", Some(1))]);
        assert_eq!(ready(&queue), "ab");
        complete(&mut queue, 'a');
        assert_eq!(ready(&queue), "b");
        complete(&mut queue, 'b');
        assert_eq!(ready(&queue), "c");
    }

    #[test]
    fn the_head_of_the_longest_path_comes_first() {
        let queue = queue(&[
            ('a', "", Some(50)),
            ('b', "", Some(1)),
            ('c', "b", Some(60)),
        ]);
        assert_eq!(ready(&queue), "ba");
    }

    #[test]
    fn a_node_without_work_passes_on_the_wait() {
        let mut queue = queue(&[
            ('a', "", Some(1)),
            ('b', "a", None),
            ('c', "b", Some(1)),
            ('d', "", None),
            ('e', "d", Some(1)),
        ]);
        assert_eq!(ready(&queue), "ae");
        complete(&mut queue, 'a');
        assert_eq!(ready(&queue), "ce");
    }

    #[test]
    fn a_node_that_is_put_back_keeps_its_place() {
        let mut queue = queue(&[('a', "", Some(1)), ('b', "", Some(2))]);
        queue.take('b');
        assert_eq!(ready(&queue), "a");
        queue.put_back('b');
        assert_eq!(ready(&queue), "ba");
    }

    #[test]
    fn the_time_left_follows_the_slowest_dependent() {
        let queue = queue(&[
            ('a', "", Some(10)),
            ('b', "a", Some(5)),
            ('c', "a", Some(7)),
        ]);
        let left = |elapsed| queue.path_from('a', Duration::from_secs(elapsed)).as_secs();
        assert_eq!([left(0), left(4), left(99)], [17, 13, 7]);
    }
}
