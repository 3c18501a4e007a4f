//! One node of a plan, with all that its build needs.

use super::sandbox::setup::SandboxSetup;
use crate::{
    cache::Caches,
    digest::key::{InputKey, OutputId},
    files,
    plan::{Node, NodeId, NodeMap, Package, Plan},
    recipe::schema::System,
    store::{Output, Store},
    toolchain::Toolchain,
};
use anyhow::Result;
use std::{collections::BTreeSet, path::PathBuf};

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

    /// Whether clang's jobs and the recipe's pure tools go through the compile cache.
    pub fn intercepts_clang(&self) -> bool {
        let package = self.package();
        // Without namespaces each build has another path, so only running passes side by side helps.
        let can_reuse = self.setup.bwrap.is_some() && package.steps.system != System::Bundle;
        let has_jobs = || !package.pure_tools.is_empty() || self.may_run_clang();
        !self.setup.plain_clang && (package.gpu_targets.is_some() || (can_reuse && has_jobs()))
    }

    /// A build with the host's GCC is spared the setting up.
    fn may_run_clang(&self) -> bool {
        let Toolchain::Host(tools) = self.setup.toolchain else {
            return true;
        };
        let steps = &self.package().steps;
        let is_clang = |path: PathBuf| files::name_of(&files::resolve(&path)).contains("clang");
        steps.compiler.is_some()
            || ["CC", "CXX"].iter().any(|it| steps.env.contains_key(*it))
            || ["cc", "c++"]
                .iter()
                .filter_map(|it| tools.tool(it))
                .any(is_clang)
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
