//! Runs one pass of the compiler over a HIP source, or takes it from the cache.
//!
//! A key covers every file that a compile reads, and a compile lists those files as it runs. So a
//! command that the cache has never seen simply runs. For a command that it has seen, the
//! preprocessor first lists the files anew, which also notices a new header that hides an old one.

use super::{
    compile_key,
    context::JobContext,
    depfile,
    job::Job,
    options::Options,
    reads::WatchedRun,
    tally::{self, Event},
    tool_digest,
};
use crate::digest::Digest;
use anyhow::{Context, Result, ensure};
use fs_err as fs;
use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

pub fn run(context: &JobContext, job: &Job, writes_depfile: bool) -> Result<()> {
    let compiler = tool_digest::of(&job.program, context.queues)?;
    let listing = tempfile::NamedTempFile::new_in(context.queues)?.into_temp_path();
    let options = Options::of(job)?;
    let compile = Compile {
        context,
        job: listing_inputs(job, &listing),
        command: compile_key::of_command(compiler, &options)?,
        options,
        output: job.output().context("the compile has no output")?,
        listing: &listing,
        // By the clock that stamps files.
        started: fs::metadata(&listing)?.modified()?,
    };
    let _slot = context.compiles.acquire()?;
    let event = match compile.restore() {
        Ok(()) => Event::CompileCached,
        Err(_) => compile.run().map(|()| Event::CompileRun)?,
    };
    if let Some(depfile) = job.value_of(depfile::OPTION).filter(|_| writes_depfile) {
        if job.has("-sys-header-deps") {
            fs::write(depfile, fs::read(&listing)?)?;
        } else {
            // With `-MMD`, only the compiler knows which headers are the system's.
            preprocess(context, job)?;
        }
    }
    event.count(context.queues)
}

fn preprocess(context: &JobContext, job: &Job) -> Result<()> {
    let scan = compile_key::preprocessing_only(job);
    scan.ensure_success(scan.capture(&[("LD_PRELOAD", context.preload)])?.status)
}

/// The same job, which also writes the names of all the files that it reads to `listing`.
fn listing_inputs(job: &Job, listing: &Path) -> Job {
    let mut job = job.clone();
    if !job.has("-MT") {
        job.arguments.extend(["-MT".into(), "output".into()]);
    }
    let options = [
        depfile::OPTION.into(),
        listing.into(),
        "-sys-header-deps".into(),
    ];
    job.arguments.extend(options);
    job
}

struct Compile<'a> {
    context: &'a JobContext<'a>,
    job: Job,
    options: Options<'a>,
    command: Digest,
    output: &'a Path,
    listing: &'a Path,
    started: SystemTime,
}

impl Compile<'_> {
    fn restore(&self) -> Result<()> {
        let cache = &self.context.cache;
        ensure!(cache.is_marked(self.command), "the command is new");
        preprocess(self.context, &self.job)?;
        let key = compile_key::with_inputs(self.command, &self.inputs()?, self.started)?;
        let messages = cache.restore(key, self.output)?;
        Ok((self.context.relay)(&[], &messages)?)
    }

    fn run(&self) -> Result<()> {
        let finished = WatchedRun::of(self.context, &self.job)?;
        // The compile has succeeded, even if it has no key or the cache has no room.
        if let Err(reason) = self.save(&finished) {
            tally::note_uncached(self.context.queues, &reason);
        }
        Ok(())
    }

    fn save(&self, finished: &WatchedRun) -> Result<()> {
        ensure!(finished.stdout.is_empty(), "the compiler printed a report");
        let inputs = self.inputs()?;
        let named = self.options.files().chain([&*self.job.program]);
        finished.ensure_read_only(named.chain(inputs.iter().map(PathBuf::as_path)))?;
        let key = compile_key::with_inputs(self.command, &inputs, self.started)?;
        let cache = &self.context.cache;
        cache.save(key, &finished.stderr, self.output)?;
        cache.mark(self.command)
    }

    fn inputs(&self) -> Result<Vec<PathBuf>> {
        Ok(depfile::prerequisites(&fs::read(self.listing)?))
    }
}
