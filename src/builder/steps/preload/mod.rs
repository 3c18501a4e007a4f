//! A small library that every process of a build loads: the hooks that hand clang's compiles and the
//! recipe's pure tools to the compile cache, the clock of `reproduce`, or both. A second library,
//! which only the jobs of the compile cache load, lists the paths that they look at.
//!
//! The libraries are compiled in the sandbox, so that they fit the C library there.

use super::{phase::Phase, step::Step};
use crate::builder::{
    compile_cache::variable, reporting::log::Log, sandbox::Sandbox, workspace::Workspace,
};
use anyhow::Result;
use fs_err as fs;
use std::path::Path;

const CLANG_JOBS: (&str, &str) = ("clang_jobs.c", include_str!("clang_jobs.c"));
const CLOCK: (&str, &str) = ("clock.c", include_str!("clock.c"));
const PURE_TOOLS: (&str, &str) = ("pure_tools.c", include_str!("pure_tools.c"));
const TRY_COMPILE: (&str, &str) = ("try_compile.c", include_str!("try_compile.c"));
const WATCHER: (&str, &str) = ("watcher.c", include_str!("watcher.c"));

pub fn add(workspace: &Workspace, sandbox: &mut Sandbox, log: &mut Log) -> Result<()> {
    if workspace.unit.intercepts_clang() {
        let watcher = compile(workspace, sandbox, log, "watcher.so", &[WATCHER])?;
        sandbox.set_variable(variable::WATCHER, watcher);
    }
    let mut sources = Vec::new();
    let has_own_preload = workspace
        .unit
        .package()
        .steps
        .env
        .contains_key("LD_PRELOAD");
    let has_hooks = workspace.unit.intercepts_clang() && !has_own_preload;
    if has_hooks {
        sources.extend([CLANG_JOBS, PURE_TOOLS, TRY_COMPILE]);
    }
    sources.extend(workspace.setup.another_date.then_some(CLOCK));
    if sources.is_empty() {
        return Ok(());
    }

    let library = compile(workspace, sandbox, log, "preload.so", &sources)?;
    if has_hooks {
        // A driver with a single job runs it in its own process, unless it must measure the job.
        // The option `-fno-integrated-cc1` would change the `__hip_cuid`, which hashes the options.
        sandbox.set_variable("CC_PRINT_PROC_STAT", "1");
        sandbox.set_variable("CC_PRINT_PROC_STAT_FILE", format!("{library}.times"));
    }
    let variables = &mut sandbox.variables;
    let preload = variables.entry("LD_PRELOAD".into()).or_default();
    *preload = format!("{library} {preload}");
    // A program with a shared AddressSanitizer otherwise refuses to start behind any preloaded library.
    let sanitizer = variables.entry("ASAN_OPTIONS".into()).or_default();
    *sanitizer = format!("verify_asan_link_order=0:{sanitizer}");
    Ok(())
}

/// Returns the library's path in the sandbox.
fn compile(
    workspace: &Workspace,
    sandbox: &mut Sandbox,
    log: &mut Log,
    name: &str,
    sources: &[(&str, &str)],
) -> Result<String> {
    let real = workspace.folder.join("preload");
    fs::create_dir_all(&real)?;
    let folder = sandbox.share(&real, &workspace.setup.layout.top.join("preload"));
    let library = format!("{folder}/{name}");
    let compile = ["cc", "-fPIC", "-shared", "-o", &library];
    let mut command = compile.map(String::from).to_vec();
    for (file, text) in sources {
        fs::write(real.join(file), text)?;
        command.push(file.to_string());
    }
    command.push("-ldl".into());
    let phase = Phase::SetUp;
    log.run(sandbox, Path::new(&folder), &Step { phase, command })?;
    Ok(library)
}
