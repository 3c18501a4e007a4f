//! Building on a Slurm cluster: one job for each package, on a root that all nodes share.
//!
//! Nothing is remembered between runs. A job's name says what it builds, so the queue tells what
//! is under way, and the store tells what is done.

mod client;
mod failures;
mod follow;
mod interrupt;
mod jobs;
mod nfs;
mod options;
mod resources;
mod submit;

pub use client::Client;
pub use jobs::Work;
pub use options::SbatchOption;

use crate::{
    builder::Builder,
    digest::key::InputKey,
    plan::{NodeId, Plan},
    root::Root,
};
use anyhow::Result;
use interrupt::Interrupt;
use std::collections::BTreeSet;

/// Does all that needs a network, which compute nodes lack. Returns the nodes that caches gave.
pub fn fetch(builder: &Builder, plan: &Plan) -> Result<Vec<NodeId>> {
    let mut downloaded = Vec::new();
    let forecast = builder.download(plan, &plan.requested, &mut downloaded)?;
    for id in forecast.builds() {
        builder.fetcher.package(plan.package(id))?;
    }
    if forecast.builds().next().is_some() {
        builder.install_toolchain()?;
    }
    Ok(downloaded)
}

/// Has jobs build all that the plans lack, and returns the keys of what they built. The caller
/// holds the root's lock. `cpus` is the user's choice for each job.
pub fn build(
    client: &Client,
    root: &Root,
    work: &[Work],
    cpus: Option<usize>,
    verbose: bool,
) -> Result<BTreeSet<InputKey>> {
    // A site may hide its nodes; sbatch has the last word in any case.
    let sizes = client.node_sizes().unwrap_or_default();
    let turn = root.lock_item("slurm", "another process's submission")?;
    // The queue is read before the store, so that a job that ends in between is seen in one of them.
    let queue = client.queue()?;
    let jobs = jobs::needed(root, work, cpus, &sizes)?;
    if jobs.is_empty() {
        return Ok(BTreeSet::new());
    }
    let interrupt = Interrupt::catch()?;
    let ids = submit::all(client, &jobs, &queue, &interrupt)?;
    drop(turn);
    follow::all(client, root, &jobs, &ids, &interrupt, verbose)?;
    Ok(jobs.iter().map(|job| job.node.key).collect())
}

/// What a job does on its compute node. It also builds again any dependency that `gc` has deleted
/// since that dependency's own job ended.
pub fn run_job(builder: &Builder, plan: &Plan, id: NodeId) -> Result<()> {
    let root = builder.fetcher.root;
    nfs::see_other_nodes_work(root);
    builder.realize(plan, [id]).map(drop).inspect_err(|error| {
        // The job's log has the error in any case.
        let _ = failures::write(&failures::path(root, plan.nodes[id].key), error);
    })
}
