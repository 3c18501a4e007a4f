//! Runs one pass of the compiler over a HIP source, or takes it from the cache.
//!
//! A key covers every file that a compile reads, and a compile lists those files as it runs. So a
//! command that the cache has never seen simply runs. For a command that it has seen, the
//! preprocessor first lists the files anew, which also notices a new header that hides an old one.

use super::{compile_key, context::JobContext, depfile, job::Job, tally::Event, tool_digest};
use crate::digest::Digest;
use anyhow::{Context, Result};
use fs_err::{self as fs, File};
use std::{
    io::{self, Read},
    path::Path,
    time::SystemTime,
};

pub fn run(context: &JobContext, job: &Job, writes_depfile: bool) -> Result<()> {
    let compiler = tool_digest::of(&job.program, context.queues)?;
    let listing = tempfile::NamedTempFile::new_in(context.queues)?.into_temp_path();
    let compile = Compile {
        context,
        job: listing_inputs(job, &listing),
        command: compile_key::of_command(compiler, job)?,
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
    scan.ensure_success(scan.capture(context.preload)?.status)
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
    command: Digest,
    output: &'a Path,
    listing: &'a Path,
    started: SystemTime,
}

/// An entry holds the length of the messages, the messages and the output. Configure checks read messages.
impl Compile<'_> {
    fn restore(&self) -> Result<()> {
        let cache = &self.context.cache;
        cache.open(self.command)?;
        preprocess(self.context, &self.job)?;
        let mut entry = cache.open(self.key()?)?;
        let mut length = [0; 8];
        entry.read_exact(&mut length)?;
        let mut messages = Vec::new();
        let length = u64::from_le_bytes(length);
        (&mut entry).take(length).read_to_end(&mut messages)?;
        io::copy(&mut entry, &mut File::create(self.output)?)?;
        Ok((self.context.relay)(&[], &messages)?)
    }

    fn run(&self) -> Result<()> {
        let finished = self.job.run(self.context)?;
        if finished.stdout.is_empty() {
            // The compile has succeeded, even if it has no key or the cache has no room.
            let _ = self.save(&finished.stderr);
        }
        Ok(())
    }

    fn save(&self, messages: &[u8]) -> Result<()> {
        let length = (messages.len() as u64).to_le_bytes();
        let entry = length.chain(messages).chain(File::open(self.output)?);
        self.context.cache.save(self.key()?, entry)?;
        self.context.cache.mark(self.command)
    }

    fn key(&self) -> Result<Digest> {
        let inputs = depfile::prerequisites(&fs::read(self.listing)?);
        compile_key::with_inputs(self.command, &inputs, self.started)
    }
}
