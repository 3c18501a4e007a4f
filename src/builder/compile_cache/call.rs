//! Answers one call of a launcher.

use super::{
    batch, bundle,
    cached_job::CachedJob,
    compile, configure_check,
    context::{JobContext, Relay},
    driver::Driver,
    job::Job,
    options::Options,
    pure_tool,
    queue::CallQueue,
    tally::{self, JobKind},
    tool::ClangTool,
};
use crate::host::Machine;
use anyhow::{Context, Result};
use std::ffi::OsString;

/// Returns once the job is queued or done. Otherwise its program replaces this process.
pub fn handle_call(tool: ClangTool, arguments: &[OsString], relay: Relay) -> Result<()> {
    let machine = Machine::current();
    let context = JobContext::of(&machine, relay)?;
    if tool == ClangTool::Pure {
        let job = Job::from_words(arguments).context("no tool is named")?;
        return pure_tool::run(&context, job);
    }
    let driver = Driver::parent()?;
    let mut job = match tool {
        ClangTool::Job => Job::from_words(arguments).context("clang named no program")?,
        _ => Job {
            program: driver.real_tool(tool, &machine)?,
            arguments: arguments.to_vec(),
        },
    };
    if let Some(arguments) = &driver.arguments
        && job.is_compile()
    {
        configure_check::remove_target_name(&mut job, arguments);
    }
    // Between the device links, clang unbundles each target's part of the files that it was given.
    if job.is_bundler() && job.has("-unbundle") {
        return bundle::run(&context, &job);
    }
    let queue = CallQueue::of_driver(context.queues, &driver.identity);
    // With AMD's `-parallel-jobs`, another call may be running the jobs that this one needs.
    let turn = queue.lock()?;
    let output = job.output();
    let feeds_a_later_job = output.is_some_and(|path| driver.is_temporary(path));
    let is_compile = compile::is_from_file_to_file(&job);
    // The hook sends a driver's later jobs here only once it has compiled HIP.
    let is_hip = job.value_of("-x").is_some_and(|language| language == "hip");
    let is_device_link = tool == ClangTool::Linker
        && (output.is_some_and(|path| driver.bundles_device_link(path))
            || (feeds_a_later_job && !queue.is_empty()));
    let is_understood = (is_compile || is_device_link)
        && Options::of(&job)
            .inspect_err(|reason| tally::note_uncached(context.queues, reason))
            .is_ok();
    if is_understood && (is_device_link || (is_hip && feeds_a_later_job)) {
        return queue.push(&job);
    }
    batch::run(&context, &queue.take_all()?)?;
    drop(turn);
    if is_device_link {
        // It is not cached, but it must wait for its share of the memory.
        return CachedJob::of_clang(&context, &job, JobKind::DeviceLink).run();
    }
    if is_understood {
        return compile::run(&context, &job, true);
    }
    if job.is_bundler() {
        return bundle::run(&context, &job);
    }
    Err(job.replace_process(context.preload))
}
