//! A small library that every process of a build loads, to speed up clang or to change the date.
//!
//! It is compiled in the sandbox, so that it fits the C library there.

use super::{phase::Phase, step::Step};
use crate::{
    builder::{record::log::Log, sandbox::Sandbox, usage, workspace::Workspace},
    toolchain::Toolchain,
};
use anyhow::Result;
use fs_err as fs;
use std::path::Path;

const ALLOCATOR: (&str, &str) = ("allocator.c", include_str!("allocator.c"));
const CLANG_JOBS: (&str, &str) = ("clang_jobs.c", include_str!("clang_jobs.c"));
const CLOCK: (&str, &str) = ("clock.c", include_str!("clock.c"));

/// The allocator never merges freed blocks, so a large process is allowed to grow by this many percent.
const ALLOCATOR_GROWTH: u64 = 25;

/// `jobs` is how many processes the whole run may have at once.
pub fn add(workspace: &Workspace, sandbox: &mut Sandbox, log: &mut Log, jobs: usize) -> Result<()> {
    let package = workspace.unit.package();
    let mut sources = Vec::new();
    if !package.steps.env.contains_key("LD_PRELOAD") {
        sources.extend(wants_allocator(workspace, jobs).then_some(ALLOCATOR));
        sources.extend(package.gpu_targets.is_some().then_some(CLANG_JOBS));
    }
    sources.extend(workspace.setup.another_date.then_some(CLOCK));
    if sources.is_empty() {
        return Ok(());
    }

    let real = workspace.folder.join("preload");
    fs::create_dir_all(&real)?;
    let folder = sandbox.share(&real, &workspace.setup.layout.top.join("preload"));
    let library = format!("{folder}/preload.so");
    let compile = [
        "cc",
        "-O2",
        "-fno-builtin",
        "-fPIC",
        "-shared",
        "-o",
        &library,
    ];
    let mut command = compile.map(String::from).to_vec();
    for (name, text) in sources {
        fs::write(real.join(name), text)?;
        command.push(name.into());
    }
    command.push("-ldl".into());
    let phase = Phase::SetUp;
    log.run(sandbox, Path::new(&folder), &Step { phase, command })?;

    let variables = &mut sandbox.variables;
    let preload = variables.entry("LD_PRELOAD".into()).or_default();
    *preload = format!("{library} {preload}");
    // GCC's sanitizer otherwise refuses to run behind another library.
    let sanitizer = variables.entry("ASAN_OPTIONS".into()).or_default();
    *sanitizer = format!("verify_asan_link_order=0:{sanitizer}");
    Ok(())
}

fn wants_allocator(workspace: &Workspace, jobs: usize) -> bool {
    let (setup, package) = (&workspace.setup, workspace.unit.package());
    let runs_clang =
        matches!(setup.toolchain, Toolchain::Pinned(_)) || package.gpu_targets.is_some();
    // `reproduce` does without it, and so shows that it changes no byte.
    if !runs_clang || setup.from_scratch {
        return false;
    }
    let Some(limit) = &setup.memory else {
        return true;
    };
    // Where memory is short, one more job gains more than the allocator does.
    let usage = usage::expected(workspace.unit.store.root, package);
    let links = package
        .gpu_targets
        .as_ref()
        .map_or(1, |targets| targets.iter().count());
    let compiles_need = usage.job_bytes.saturating_mul(jobs as u64);
    let links_need = usage.link_bytes.saturating_mul(links.min(jobs) as u64);
    (compiles_need.max(links_need) / 100).saturating_mul(100 + ALLOCATOR_GROWTH) <= limit.bytes
}
