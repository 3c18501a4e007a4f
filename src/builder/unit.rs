//! One node of a plan, with all that its build needs.

use super::sandbox::setup::SandboxSetup;
use crate::{
    cache::Caches,
    digest::key::{InputKey, OutputId},
    plan::{Node, NodeId, NodeMap, Package, Plan},
    store::{Output, Store},
};
use anyhow::Result;
use std::collections::BTreeSet;

pub struct Unit<'a> {
    pub plan: &'a Plan,
    pub id: NodeId,
    pub store: Store<'a>,
    pub setup: &'a SandboxSetup<'a>,
    pub caches: &'a Caches,
    /// Every dependency that is not an external has an output here.
    pub outputs: &'a NodeMap<Option<OutputId>>,
}

impl<'a> Unit<'a> {
    pub fn node(&self) -> &'a Node {
        &self.plan.nodes[self.id]
    }

    pub fn key(&self) -> InputKey {
        self.node().key
    }

    pub fn package(&self) -> &'a Package {
        self.plan.package(self.id)
    }

    /// Whether clang's HIP jobs go through the compile cache.
    pub fn intercepts_clang(&self) -> bool {
        self.package().gpu_targets.is_some() && !self.setup.plain_clang
    }

    pub fn packages(&self, ids: &BTreeSet<NodeId>) -> Vec<&'a Package> {
        ids.iter().map(|id| self.plan.package(*id)).collect()
    }

    /// The outputs of those nodes that have one, with their packages' names.
    pub fn outputs_of(&self, ids: &BTreeSet<NodeId>) -> Result<Vec<(&'a str, Output)>> {
        let mut outputs = Vec::new();
        for &id in ids {
            if let Some(output) = self.outputs[id] {
                let name = self.plan.package(id).name.as_str();
                outputs.push((name, self.store.output(output)?));
            }
        }
        Ok(outputs)
    }
}
