//! What a job of `install --slurm` does on its compute node.

use super::{context::Context, planning::ActivePlan};
use crate::{builder::slurm, key::InputKey, plan::Request};
use anyhow::{Result, bail, ensure};

/// Builds the package of the plan that has this key.
pub fn run(context: &Context, request: &Request, key: InputKey) -> Result<()> {
    let root = context.root()?;
    ensure!(
        root.exists(),
        diagnostic!("this node has no root at {}", root.path().display())
            .hint("put the root on a file system that all nodes share")
    );
    let active = ActivePlan::begin(context, request)?;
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
    slurm::see_other_nodes_work(root);
    // This also builds again a dependency that `gc` has taken since its own job ended.
    context.builder()?.realize(plan, [id])?;
    Ok(())
}
