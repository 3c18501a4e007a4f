//! What a job of `install --slurm` does on its compute node.

use super::{active_plan::ActivePlan, inputs::Inputs};
use crate::{builder::slurm, digest::key::InputKey, plan::Request};
use anyhow::{Result, bail, ensure};

/// Builds the package of the plan that has this key.
pub fn run(inputs: &Inputs, request: &Request, key: InputKey) -> Result<()> {
    let root = inputs.state.root()?;
    ensure!(
        root.exists(),
        diagnostic!("this node has no root at {}", root.path().display())
            .hint("put the root on a file system that all nodes share")
    );
    let active = ActivePlan::begin(inputs, request)?;
    let plan = &active.plan;
    let Some(id) = plan.ids().find(|id| plan.nodes[*id].key == key) else {
        bail!(
            diagnostic!(
                "the plan is not the one that was submitted: no package has the key {}",
                key.short()
            )
            .hint("if a recipe or rocbuild has changed since, run `install --slurm` again")
            .hint("with the host's tools or an external, all nodes must have the same files")
        );
    };
    slurm::run_job(&inputs.builder()?, plan, id)
}
