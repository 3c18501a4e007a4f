//! A small library that every process of a build loads: the hook that hands clang's HIP compiles to
//! the compile cache, the clock of `reproduce`, or both.
//!
//! The library is compiled in the sandbox, so that it fits the C library there.

use super::{phase::Phase, step::Step};
use crate::builder::{reporting::log::Log, sandbox::Sandbox, workspace::Workspace};
use anyhow::Result;
use fs_err as fs;
use std::path::Path;

const CLANG_JOBS: (&str, &str) = ("clang_jobs.c", include_str!("clang_jobs.c"));
const CLOCK: (&str, &str) = ("clock.c", include_str!("clock.c"));

pub fn add(workspace: &Workspace, sandbox: &mut Sandbox, log: &mut Log) -> Result<()> {
    let mut sources = Vec::new();
    let has_own_preload = workspace
        .unit
        .package()
        .steps
        .env
        .contains_key("LD_PRELOAD");
    sources.extend((workspace.unit.intercepts_clang() && !has_own_preload).then_some(CLANG_JOBS));
    sources.extend(workspace.setup.another_date.then_some(CLOCK));
    if sources.is_empty() {
        return Ok(());
    }

    let real = workspace.folder.join("preload");
    fs::create_dir_all(&real)?;
    let folder = sandbox.share(&real, &workspace.setup.layout.top.join("preload"));
    let library = format!("{folder}/preload.so");
    let compile = ["cc", "-O2", "-fPIC", "-shared", "-o", &library];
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
    // A program with a shared AddressSanitizer otherwise refuses to start behind any preloaded library.
    let sanitizer = variables.entry("ASAN_OPTIONS".into()).or_default();
    *sanitizer = format!("verify_asan_link_order=0:{sanitizer}");
    Ok(())
}
