//! Nodes of a plan by their place, and tables with a value for each.

use std::ops::{Index, IndexMut};

/// A package's place in one plan. Ids sort in build order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(usize);

impl NodeId {
    /// Its number, from zero, for output that needs one.
    pub fn position(self) -> usize {
        self.0
    }
}

/// A value for each node of one plan.
#[derive(Clone, Debug)]
pub struct NodeMap<T>(Vec<T>);

impl<T> Default for NodeMap<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> NodeMap<T> {
    /// Adds the next node's value, and returns that node.
    pub fn push(&mut self, value: T) -> NodeId {
        self.0.push(value);
        NodeId(self.0.len() - 1)
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<T> {
        (0..self.0.len()).map(NodeId)
    }

    pub fn iter(&self) -> std::slice::Iter<'_, T> {
        self.0.iter()
    }

    /// One node's value, when the others are no longer needed.
    pub fn take(mut self, id: NodeId) -> T {
        self.0.swap_remove(id.0)
    }
}

/// The values must come in build order, one for each node.
impl<T> FromIterator<T> for NodeMap<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self(values.into_iter().collect())
    }
}

impl<T> Index<NodeId> for NodeMap<T> {
    type Output = T;

    fn index(&self, id: NodeId) -> &T {
        &self.0[id.0]
    }
}

impl<T> IndexMut<NodeId> for NodeMap<T> {
    fn index_mut(&mut self, id: NodeId) -> &mut T {
        &mut self.0[id.0]
    }
}
