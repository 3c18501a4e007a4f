//! Runs the bundler, which joins or splits the code for the host and the GPUs, or takes its result from the cache.

use super::{
    cached_job::CachedJob,
    context::JobContext,
    job::Job,
    options::{Options, is_plain_file},
    tally::JobKind,
};
use anyhow::Result;
use std::path::Path;

/// For small files, nearly all the bundler's time goes to loading LLVM. For large files the cache
/// would save little, and would hold the compiler's results twice more.
const MOST_BYTES: u64 = 1 << 20;

/// Returns once the job is done. A job that is not for the cache replaces this process.
pub fn run(context: &JobContext, job: &Job) -> Result<()> {
    let bytes = |path: &Path| path.metadata().map_or(0, |file| file.len());
    let is_for_the_cache = |options: Options| {
        let is_file = |path: &Path| is_plain_file(path) || !path.exists();
        options.outputs().next().is_some()
            && options.outputs().all(is_file)
            && options.temporaries().map(bytes).sum::<u64>() <= MOST_BYTES
    };
    if Options::of(job).is_ok_and(is_for_the_cache) {
        return CachedJob::of_clang(context, job, JobKind::Bundle).run();
    }
    Err(job.replace_process(context.preload))
}
