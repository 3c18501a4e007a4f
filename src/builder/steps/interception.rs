//! Sets the compile cache up for one build.

use crate::{
    builder::{
        compile_cache::{self, Counts, ResultCache, shared, variable},
        reporting::{log::Log, trace::Trace},
        sandbox::Sandbox,
        schedule::jobserver::Slots,
        steps::systems,
        usage,
        workspace::Workspace,
    },
    files,
    root::{Isolation, state},
    store::Signer,
    toolchain::Toolchain,
};
use anyhow::Result;
use fs_err as fs;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

/// The size to which a package's cache is pruned before each build. That build then adds to it.
const CACHE_BYTES: u64 = 4 << 30;

const QUEUES: &str = "clang-jobs";

pub fn set_up(
    workspace: &Workspace,
    sandbox: &mut Sandbox,
    slots: &Slots,
    trace: &mut Trace,
) -> Result<()> {
    let unit = workspace.unit;
    let top = &unit.setup.layout.top;

    let tools = workspace.folder.join("clang-launchers");
    compile_cache::install_launchers(&tools, jemalloc(workspace).as_deref())?;
    let tools = sandbox.show(&tools, &top.join("clang-launchers"));

    let cache = &workspace.compile_cache;
    fs::create_dir_all(cache)?;
    let folder = cache.clone();
    ResultCache { folder }.prune(CACHE_BYTES)?;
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
    if unit.package().gpu_targets.is_some() {
        sandbox.set_variable("COMPILER_PATH", &tools);
    }
    let pure_tools = &unit.package().pure_tools;
    if !pure_tools.is_empty() {
        sandbox.set_variable(variable::PURE_TOOLS, format!("/{}/", pure_tools.join("/")));
    }
    for (name, value) in [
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
    if shares_results(workspace) {
        show_signed_results(workspace, sandbox, trace)?;
    }
    Ok(())
}

/// Results are of use to other machines only at the fixed paths. `reproduce` takes none and leaves none.
fn shares_results(workspace: &Workspace) -> bool {
    workspace.setup.isolation == Isolation::Namespaces && !workspace.setup.from_scratch
}

/// Kept in the build's folder, since a resumed build has the objects that an earlier attempt took.
#[derive(Default, Serialize, Deserialize)]
struct SignersSoFar {
    signers: BTreeSet<Signer>,
}

fn show_signed_results(
    workspace: &Workspace,
    sandbox: &mut Sandbox,
    trace: &mut Trace,
) -> Result<()> {
    let (unit, root) = (workspace.unit, workspace.unit.store.root);
    let signers_file = workspace.folder.join("signers.json");
    let mut so_far: SignersSoFar = state::read(&signers_file)?.unwrap_or_default();
    let found = unit
        .caches
        .compiles(unit.plan, unit.id, root, &shared::signed_folder(root));
    let mut seen_at = Vec::new();
    for (number, results) in found.iter().enumerate() {
        // Another build may replace the folder with a later one, and a mount needs its source.
        let parent = results.folder.parent().expect("it is in the root");
        let place = workspace
            .setup
            .layout
            .top
            .join(format!("signed-results-{number}"));
        let place = sandbox.show(parent, &place);
        seen_at.push(format!("{place}/{}", files::name_of(&results.folder)));
        so_far.signers.insert(results.signer.clone());
    }
    if !found.is_empty() {
        sandbox.set_variable(variable::SIGNED, seen_at.join(":"));
        state::write(&signers_file, &so_far)?;
    }
    trace.signed_results = found.into_iter().map(|results| results.folder).collect();
    trace.signers = so_far.signers;
    Ok(())
}

/// Notes which results the build has made or taken, for `cache push --compiles`.
pub fn keep_list_of_results(workspace: &Workspace, trace: &Trace) -> Result<()> {
    let unit = workspace.unit;
    if !unit.intercepts_clang() || !shares_results(workspace) {
        return Ok(());
    }
    let caches = [&workspace.compile_cache].into_iter();
    let caches = Vec::from_iter(caches.chain(&trace.signed_results).map(PathBuf::as_path));
    let queues = workspace.folder.join(QUEUES);
    shared::keep_list(unit.store.root, unit.node(), &queues, &caches)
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

/// Logs what came from the cache, if any job has gone through it.
pub fn report(workspace: &Workspace, log: &mut Log) -> Result<()> {
    // The folder of a resumed build or of a checkout may still hold an earlier run's counts.
    if !workspace.unit.intercepts_clang() {
        return Ok(());
    }
    let Some(counts) = Counts::read(&workspace.folder.join(QUEUES)) else {
        return Ok(());
    };
    log.trace.used_cache = counts.saved_work();
    log.write(&counts.to_string())
}

/// Starts the cache `to` with what `from` has, unless it exists.
pub fn seed(from: &Path, to: &Path) -> Result<()> {
    if !to.exists() {
        fs::create_dir_all(to)?;
        let [from, to] = [from, to].map(|it| ResultCache { folder: it.into() });
        to.adopt(&from)?;
    }
    Ok(())
}
