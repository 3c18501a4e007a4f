//! Runs one pass of the compiler over a source, or takes it from the cache.

use super::{
    cached_job::CachedJob, context::JobContext, job::Job, options::is_plain_file, tally::JobKind,
};
use anyhow::Result;
use fs_err as fs;
use std::path::Path;

/// The option of `clang -cc1` that names the rule for Make, in which it lists the headers.
pub const DEPFILE: &str = "-dependency-file";

const ACTIONS: [&str; 4] = ["-emit-obj", "-emit-llvm-bc", "-emit-llvm", "-S"];

/// Whether the job compiles a source file to an output file.
pub fn is_from_file_to_file(job: &Job) -> bool {
    let source = job.arguments.last().map(Path::new);
    job.is_compile()
        && ACTIONS.iter().any(|action| job.has(action))
        && source.is_some_and(is_plain_file)
        && job
            .output()
            .is_some_and(|path| is_plain_file(path) || !path.exists())
}

pub fn run(context: &JobContext, job: &Job, writes_depfile: bool) -> Result<()> {
    let Some(depfile) = job.value_of(DEPFILE) else {
        return CachedJob::of_clang(context, job, JobKind::Compile).run();
    };
    // Passes that run side by side may name one depfile, so each gets its own.
    let own = tempfile::NamedTempFile::new_in(context.queues)?.into_temp_path();
    let mut redirected = job.clone();
    for position in (1..job.arguments.len()).filter(|it| job.arguments[it - 1] == DEPFILE) {
        redirected.arguments[position] = own.as_os_str().into();
    }
    CachedJob::of_clang(context, &redirected, JobKind::Compile).run()?;
    if writes_depfile {
        fs::write(depfile, fs::read(&own)?)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_compile_from_a_file_to_a_file_is_taken_over() {
        for (options, expected) in [
            ("-emit-obj -o new -x hip Cargo.toml", true),
            ("-emit-llvm-bc -o Cargo.lock -x hip Cargo.toml", true),
            ("-S -o new -x c++ Cargo.toml", true),
            ("-emit-obj -o new -x hip -", false),
            ("-E -o new -x hip Cargo.toml", false),
            ("-emit-pch -o new -x c-header Cargo.toml", false),
            ("-emit-obj -x hip Cargo.toml", false),
            ("-emit-obj -o /dev/null -x hip Cargo.toml", false),
        ] {
            let line = format!("clang -cc1 {options}");
            let job = Job::from_words(&Vec::from_iter(line.split(' '))).unwrap();
            assert_eq!(is_from_file_to_file(&job), expected, "{options}");
        }
    }
}
