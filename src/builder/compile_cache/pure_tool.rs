//! Runs one of the recipe's pure tools, or takes its result from the cache.

use super::{
    cached_job::CachedJob,
    context::JobContext,
    file_digest,
    job::Job,
    options::{add, with_variables},
    tally,
};
use crate::{
    digest::{Digest, Hasher},
    files,
};
use anyhow::{Result, anyhow};
use std::{os::unix::ffi::OsStrExt, path::Path};

/// These tell how many jobs the build has, or how the tool came to be started.
const OF_ONE_BUILD: [&str; 6] = ["JOBS", "MAKEFLAGS", "MFLAGS", "OLDPWD", "SHLVL", "_"];

pub fn run(context: &JobContext, mut job: Job) -> Result<()> {
    // A bare name would be looked up on PATH, but the kernel took it for a file in this folder.
    if job.program.parent() == Some(Path::new("")) {
        job.program = Path::new(".").join(job.program);
    }
    if files::resolve(Path::new("/proc/self/fd/0")) != Path::new("/dev/null") {
        let name = files::name_of(&job.program);
        tally::note_uncached(context.queues, &anyhow!("{name} has a standard input"));
        return Err(job.replace_process(context.preload));
    }
    CachedJob::of_pure_tool(context, &job, invocation(context, &job)?)?.run()
}

fn invocation(context: &JobContext, job: &Job) -> Result<Digest> {
    let mut hasher = Hasher::default();
    let program = file_digest::of_program(&job.program, context.queues)?;
    add(&mut hasher, program.bytes());
    add(&mut hasher, job.program.as_os_str().as_bytes());
    add(&mut hasher, &(job.arguments.len() as u64).to_le_bytes());
    for argument in &job.arguments {
        add(&mut hasher, argument.as_bytes());
    }
    Ok(with_variables(hasher.finish(), |name| {
        !name.starts_with("ROCBUILD_") && !OF_ONE_BUILD.contains(&name)
    }))
}
