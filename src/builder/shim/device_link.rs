//! Answers clang's calls of `lld` and `clang-offload-bundler`.
//!
//! In a `-fgpu-rdc` link, clang runs lld for one GPU target after another and then bundles the
//! results. Here lld only joins a queue, and the bundler first works through that queue, in
//! parallel and with a cache. Any other call passes through.

use super::{
    cache::ResultCache,
    driver::Driver,
    link_key,
    queue::CallQueue,
    slots::SlotPool,
    tool::{ClangTool, variable},
    workers::Workers,
};
use crate::{child, digest::Digest, host::Machine};
use anyhow::{Context, Result, bail, ensure};
use rustix::process::Signal;
use std::{
    ffi::OsString,
    num::NonZeroUsize,
    os::unix::process::{CommandExt, ExitStatusExt},
    path::Path,
    process::Command,
};

/// Returns once the call is queued. Otherwise the real tool replaces this process.
pub fn handle_call(
    tool: ClangTool,
    arguments: &[OsString],
    on_cache_hit: impl Fn() + Sync,
) -> Result<()> {
    let machine = Machine::current();
    let driver = Driver::parent()?;
    let queue = CallQueue::of_driver(folder(&machine, variable::QUEUES)?, driver.process_id);
    if tool == ClangTool::Linker && driver.bundles_device_links() {
        return queue.push(arguments);
    }
    // Clang also unbundles each target's inputs between the links.
    if tool == ClangTool::Bundler && !arguments.contains(&"-unbundle".into()) {
        let links = queue.take_all()?;
        if !links.is_empty() {
            let linker = driver.real_tool(ClangTool::Linker, &machine)?;
            run_links(&machine, &linker, &links, on_cache_hit)?;
        }
    }
    let program = driver.real_tool(tool, &machine)?;
    let error = Command::new(&program).args(arguments).exec();
    Err(error).with_context(|| format!("cannot run {}", program.display()))
}

fn run_links(
    machine: &Machine,
    program: &Path,
    links: &[Vec<OsString>],
    on_cache_hit: impl Fn() + Sync,
) -> Result<()> {
    let at_once = count(machine, variable::LINKS)?;
    let linker = CachedLinker {
        program,
        digest: link_key::linker_digest(program)?,
        cache: ResultCache {
            folder: folder(machine, variable::CACHE)?,
        },
        slots: SlotPool {
            folder: folder(machine, variable::QUEUES)?,
            size: at_once,
        },
    };
    let workers = Workers {
        at_most: at_once,
        granted: count(machine, variable::JOBS)?,
        jobserver: machine.variable(variable::JOBSERVER).map(Path::new),
    };
    workers.run(links, |arguments| linker.link(arguments, &on_cache_hit))
}

struct CachedLinker<'a> {
    program: &'a Path,
    digest: Digest,
    cache: ResultCache<'a>,
    /// All the drivers of the build share these.
    slots: SlotPool<'a>,
}

impl CachedLinker<'_> {
    fn link(&self, arguments: &[OsString], on_cache_hit: impl Fn()) -> Result<()> {
        let key = link_key::key(self.digest, arguments)?;
        let (Some(key), Some(output)) = (key, link_key::output_of(arguments)) else {
            return self.run(arguments);
        };
        if self.cache.restore(key, output).is_ok() {
            on_cache_hit();
            return Ok(());
        }
        self.run(arguments)?;
        // The link has succeeded, even if the cache has no room for it.
        let _ = self.cache.save(key, output);
        Ok(())
    }

    fn run(&self, arguments: &[OsString]) -> Result<()> {
        let _slot = self.slots.acquire()?;
        let name = self.program.display();
        let finished = child::command(self.program, arguments).unchecked().run();
        let status = finished
            .with_context(|| format!("cannot run {name}"))?
            .status;
        if status.signal() == Some(Signal::KILL.as_raw()) {
            // A shell's word for it, by which a lack of memory is recognised in the log.
            bail!("{name}: Killed");
        }
        ensure!(status.success(), "{name} failed ({status})");
        Ok(())
    }
}

fn folder<'a>(machine: &'a Machine, name: &str) -> Result<&'a Path> {
    let value = machine.variable(name).map(Path::new);
    value.with_context(|| format!("{name} is not set"))
}

fn count(machine: &Machine, name: &str) -> Result<usize> {
    let text = machine.variable(name).and_then(|value| value.to_str());
    let number: Option<NonZeroUsize> = text.and_then(|text| text.parse().ok());
    Ok(number
        .with_context(|| format!("{name} is not a positive number"))?
        .get())
}
