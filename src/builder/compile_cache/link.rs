//! Runs one device link, or takes it from the cache.

use super::{
    context::JobContext,
    job::Job,
    options::Options,
    reads::WatchedRun,
    tally::{self, Event},
    tool_digest,
};
use anyhow::{Context, Result, ensure};

pub fn run(context: &JobContext, job: &Job) -> Result<()> {
    let linker = tool_digest::of(&job.program, context.queues)?;
    let output = job.output().context("the link has no output")?;
    let keyed = Options::of(job).and_then(|options| Ok((options.digest(linker)?, options)));
    if let Ok((key, _)) = &keyed
        && let Ok(messages) = context.cache.restore(*key, output)
    {
        (context.relay)(&[], &messages)?;
        return Event::LinkCached.count(context.queues);
    }

    let _slot = context.links.acquire()?;
    let finished = WatchedRun::of(context, job)?;
    let saved = keyed.and_then(|(key, options)| {
        ensure!(finished.stdout.is_empty(), "the linker printed a report");
        // lld opens the old output, in order to delete it in the background.
        finished.ensure_read_only(options.files().chain([&*job.program, output]))?;
        context.cache.save(key, &finished.stderr, output)
    });
    if let Err(reason) = saved {
        tally::note_uncached(context.queues, &reason);
    }
    Event::LinkRun.count(context.queues)
}
