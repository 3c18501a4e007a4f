//! Runs one device link, or takes it from the cache.

use super::{context::JobContext, job::Job, link_key, tally::Event, tool_digest};
use anyhow::Result;
use fs_err::File;
use std::io;

pub fn run(context: &JobContext, job: &Job) -> Result<()> {
    let linker = tool_digest::of(&job.program, context.queues)?;
    let (Some(key), Some(output)) = (link_key::key(linker, &job.arguments)?, job.output()) else {
        return link(context, job);
    };
    if let Ok(mut cached) = context.cache.open(key) {
        io::copy(&mut cached, &mut File::create(output)?)?;
        return Event::LinkCached.count(context.queues);
    }
    link(context, job)?;
    // The link has succeeded, even if the cache has no room for it.
    let _ = context.cache.save(key, File::open(output)?);
    Ok(())
}

fn link(context: &JobContext, job: &Job) -> Result<()> {
    let _slot = context.links.acquire()?;
    job.run(context)?;
    Event::LinkRun.count(context.queues)
}
