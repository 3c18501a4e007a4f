//! Answers one call of a clang driver.

use super::{
    batch, compile, compile_key,
    context::{JobContext, Relay},
    driver::Driver,
    job::Job,
    queue::CallQueue,
    tool::ClangTool,
};
use crate::host::Machine;
use anyhow::{Context, Result};
use std::ffi::OsString;

/// Returns once the job is queued or done. Otherwise its program replaces this process.
pub fn handle_call(tool: ClangTool, arguments: &[OsString], relay: Relay) -> Result<()> {
    let machine = Machine::current();
    let context = JobContext::of(&machine, relay)?;
    let driver = Driver::parent()?;
    let job = match tool {
        ClangTool::Job => Job::from_words(arguments).context("clang named no program")?,
        _ => Job {
            program: driver.real_tool(tool, &machine)?,
            arguments: arguments.to_vec(),
        },
    };
    // Between the device links, clang unbundles each target's part of the files that it was given.
    if tool == ClangTool::Bundler && job.has("-unbundle") {
        return Err(job.replace_process(context.preload));
    }
    let queue = CallQueue::of_driver(context.queues, &driver.identity);
    // With AMD's `-parallel-jobs`, another call may be running the jobs that this one needs.
    let turn = queue.lock()?;
    let is_compile = compile_key::is_cacheable(&job);
    let feeds_a_later_job = job.output().is_some_and(|path| driver.is_temporary(path));
    let may_wait = match tool {
        ClangTool::Linker => {
            driver.bundles_device_links() || (feeds_a_later_job && !queue.is_empty())
        }
        _ => is_compile && feeds_a_later_job,
    };
    if may_wait {
        return queue.push(&job);
    }
    batch::run(&context, &queue.take_all()?)?;
    drop(turn);
    if is_compile {
        return compile::run(&context, &job, true);
    }
    Err(job.replace_process(context.preload))
}
