//! Sets the compile cache up for one build.

use crate::{
    builder::{
        compile_cache::{self, Counts, ResultCache, variable},
        reporting::log::Log,
        sandbox::Sandbox,
        schedule::jobserver::Slots,
        steps::systems,
        usage,
        workspace::Workspace,
    },
    files,
    toolchain::Toolchain,
};
use anyhow::Result;
use fs_err as fs;
use std::path::{Path, PathBuf};

/// The size to which a package's cache is pruned before each build. That build then adds to it.
const CACHE_BYTES: u64 = 4 << 30;

const QUEUES: &str = "clang-jobs";

pub fn intercept(workspace: &Workspace, sandbox: &mut Sandbox, slots: &Slots) -> Result<()> {
    let unit = workspace.unit;
    let top = &unit.setup.layout.top;

    let tools = workspace.folder.join("clang-launchers");
    compile_cache::install_launchers(&tools, jemalloc(workspace).as_deref())?;
    let tools = sandbox.show(&tools, &top.join("clang-launchers"));

    let cache = &workspace.compile_cache;
    fs::create_dir_all(cache)?;
    ResultCache { folder: cache }.prune(CACHE_BYTES)?;
    let cache = sandbox.share(cache, &top.join("compile-cache"));

    let queues = workspace.folder.join(QUEUES);
    files::remove(&queues)?;
    fs::create_dir(&queues)?;
    let queues = sandbox.share(&queues, &top.join("clang-jobs"));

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

/// The library, if it is installed. It needs the pinned libstdc++, which only a sandbox with
/// namespaces puts in the loader's way.
fn jemalloc(workspace: &Workspace) -> Option<PathBuf> {
    let (Toolchain::Pinned(pinned), Some(_)) = (workspace.setup.toolchain, &workspace.setup.bwrap)
    else {
        return None;
    };
    let folder = pinned.jemalloc_folder(workspace.unit.store.root);
    Some(folder.join("lib/libjemalloc.so.2")).filter(|library| library.exists())
}

/// Logs what came from the cache, if the build has compiled or linked for a GPU.
pub fn report(workspace: &Workspace, log: &mut Log) -> Result<()> {
    // The folder of a resumed build or of a checkout may still hold an earlier run's counts.
    if workspace.setup.plain_clang {
        return Ok(());
    }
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
