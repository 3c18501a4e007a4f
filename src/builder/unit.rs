//! One node of a plan, with all that its build needs.

use super::sandbox::setup::SandboxSetup;
use crate::{
    cache::Caches,
    digest::Digest,
    plan::{Package, Plan},
    store::{Output, Store},
};
use anyhow::Result;
use std::collections::BTreeSet;

pub struct Unit<'a> {
    pub plan: &'a Plan,
    pub index: usize,
    pub store: Store<'a>,
    pub setup: &'a SandboxSetup<'a>,
    pub caches: &'a Caches,
    /// By node; every dependency that is not external has one.
    pub outputs: &'a [Option<Digest>],
}

impl<'a> Unit<'a> {
    pub fn package(&self) -> &'a Package {
        &self.plan.nodes[self.index].package
    }

    pub fn packages(&self, indices: &BTreeSet<usize>) -> Vec<&'a Package> {
        indices
            .iter()
            .map(|index| &self.plan.nodes[*index].package)
            .collect()
    }

    /// The outputs of those nodes that have one, with their packages' names.
    pub fn outputs_of(&self, indices: &BTreeSet<usize>) -> Result<Vec<(&'a str, Output)>> {
        let built = indices
            .iter()
            .filter_map(|index| Some((*index, self.outputs[*index]?)));
        built
            .map(|(index, output)| {
                Ok((
                    &*self.plan.nodes[index].package.name,
                    self.store.output(output)?,
                ))
            })
            .collect()
    }
}
