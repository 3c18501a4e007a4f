//! Puts the shim between clang and the jobs that it runs for HIP, and looks after their cache.

use crate::builder::{
    record::log::Log,
    sandbox::Sandbox,
    schedule::jobserver::Slots,
    shim::{self, Counts, ResultCache, variable},
    steps::systems,
    usage,
    workspace::Workspace,
};
use crate::files;
use anyhow::Result;
use fs_err as fs;
use std::path::Path;

/// For each package. A build prunes before it starts, so the last one's results come on top.
const CACHE_BYTES: u64 = 4 << 30;

const QUEUES: &str = "link-queues";

pub fn intercept(workspace: &Workspace, sandbox: &mut Sandbox, slots: &Slots) -> Result<()> {
    let unit = workspace.unit;
    let top = &unit.setup.layout.top;

    let tools = workspace.folder.join("link-tools");
    shim::install_launchers(&tools)?;
    let tools = sandbox.show(&tools, &top.join("link-tools"));

    let cache = &workspace.link_cache;
    fs::create_dir_all(cache)?;
    ResultCache { folder: cache }.prune(CACHE_BYTES)?;
    let cache = sandbox.share(cache, &top.join("link-cache"));

    let queues = workspace.folder.join(QUEUES);
    files::remove(&queues)?;
    fs::create_dir(&queues)?;
    let queues = sandbox.share(&queues, &top.join("link-queues"));

    let usage = usage::expected(unit.store.root, unit.package());
    let fitting = |jobs, bytes| usage::fitting(jobs, bytes, unit.setup.memory.as_ref());
    let shares_jobs = systems::shares_jobs(unit.setup, unit.package());
    let jobs = if shares_jobs {
        slots.server.jobs
    } else {
        slots.count
    };
    let compiles = fitting(jobs, usage.job_bytes);
    // Without a jobserver, a driver's further passes come on top of the build's other jobs.
    let has_room = shares_jobs || fitting(2 * jobs, usage.job_bytes) == 2 * jobs;
    let passes = if has_room { compiles } else { 1 };
    for (name, value) in [
        ("COMPILER_PATH", tools.clone()),
        (variable::LAUNCHERS, tools),
        (variable::CACHE, cache),
        (variable::QUEUES, queues),
        (variable::JOBS, slots.count.to_string()),
        (variable::COMPILES, compiles.to_string()),
        (variable::PASSES, passes.to_string()),
        (variable::LINKS, fitting(jobs, usage.link_bytes).to_string()),
    ] {
        sandbox.variables.insert(name.into(), value);
    }
    Ok(())
}

/// Logs what came from the cache, if the build has compiled or linked for a GPU.
pub fn report(workspace: &Workspace, log: &mut Log) -> Result<()> {
    let Some(counts) = Counts::read(&workspace.folder.join(QUEUES)) else {
        return Ok(());
    };
    log.trace.used_cache = counts.any_cached();
    log.write(&counts.to_string())
}

/// Starts the cache `to` with what `from` has, unless it exists.
pub fn seed(from: &Path, to: &Path) -> Result<()> {
    if !to.exists() {
        fs::create_dir_all(to)?;
        for entry in files::children(from)? {
            // Another process may have pruned it.
            let _ = ResultCache { folder: to }.adopt(&entry);
        }
    }
    Ok(())
}
