//! Runs one device link, or takes it from the cache.

use super::{job::Job, link_key, settings::Settings, tally::Event, tool_digest};
use anyhow::Result;
use fs_err::File;
use std::io;

pub fn run(settings: &Settings, job: &Job) -> Result<()> {
    let linker = tool_digest::of(&job.program, settings.queues)?;
    let (Some(key), Some(output)) = (link_key::key(linker, &job.arguments)?, job.output()) else {
        return link(settings, job);
    };
    if let Ok(mut cached) = settings.cache.open(key) {
        io::copy(&mut cached, &mut File::create(output)?)?;
        return settings.tally.count(Event::LinkCached);
    }
    link(settings, job)?;
    // The link has succeeded, even if the cache has no room for it.
    let _ = settings.cache.save(key, File::open(output)?);
    Ok(())
}

fn link(settings: &Settings, job: &Job) -> Result<()> {
    let _slot = settings.links.acquire()?;
    job.run(settings)?;
    settings.tally.count(Event::LinkRun)
}
