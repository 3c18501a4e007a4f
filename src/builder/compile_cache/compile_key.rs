//! The cache key of a compile: the compiler, its options and the content of all that it reads.

use super::{
    job::Job,
    options::{Options, add, is_plain_file},
    reads::file_id,
};
use crate::digest::{Digest, Hasher};
use anyhow::{Result, ensure};
use fs_err as fs;
use std::{
    collections::HashMap,
    env,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

const ACTIONS: [&str; 2] = ["-emit-obj", "-emit-llvm-bc"];

/// Whether the job compiles a HIP source file to an output file.
pub fn compiles_hip_file(job: &Job) -> bool {
    let source = job.arguments.last().map(Path::new);
    job.is_compile()
        && job.value_of("-x").is_some_and(|language| language == "hip")
        && ACTIONS.iter().any(|action| job.has(action))
        && source.is_some_and(is_plain_file)
        && job
            .output()
            .is_some_and(|path| path.is_file() || !path.exists())
}

/// The same job, which stops after the preprocessor and writes only its depfile.
pub fn preprocessing_only(job: &Job) -> Job {
    let mut job = job.clone();
    for argument in &mut job.arguments {
        if ACTIONS.iter().any(|action| argument == action) {
            *argument = "-Eonly".into();
        }
    }
    job
}

/// Covers the source and the files that options name, such as device libraries, but no header.
pub fn of_command(compiler: Digest, options: &Options) -> Result<Digest> {
    let mut hasher = Hasher::default();
    add(&mut hasher, options.digest(compiler)?.bytes());
    add(&mut hasher, env::current_dir()?.as_os_str().as_bytes());
    Ok(hasher.finish())
}

/// The whole key. Fails if an input has changed since the compile `started`.
pub fn with_inputs(command: Digest, inputs: &[PathBuf], started: SystemTime) -> Result<Digest> {
    ensure!(!inputs.is_empty(), "the compiler listed no input");
    let mut hasher = Hasher::default();
    add(&mut hasher, command.bytes());
    let mut first_names = HashMap::new();
    for path in inputs {
        ensure!(is_plain_file(path), "{} is no file", path.display());
        let content = fs::read(path)?;
        ensure!(
            fs::metadata(path)?.modified()? < started,
            "{} has just changed",
            path.display()
        );
        add(&mut hasher, path.as_os_str().as_bytes());
        add(&mut hasher, &content);
        // `#pragma once` skips a link to a file that was read, but not a copy of that file.
        let first_name = first_names.entry(file_id(path)?).or_insert(path);
        add(&mut hasher, first_name.as_os_str().as_bytes());
    }
    Ok(hasher.finish())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn only_a_compile_from_a_file_to_a_file_is_taken_over() {
        for (options, expected) in [
            ("-emit-obj -o new -x hip Cargo.toml", true),
            ("-emit-llvm-bc -o Cargo.lock -x hip Cargo.toml", true),
            ("-emit-obj -o new -x c++ Cargo.toml", false),
            ("-emit-obj -o new -x hip -", false),
            ("-E -o new -x hip Cargo.toml", false),
            ("-emit-obj -x hip Cargo.toml", false),
            ("-emit-obj -o /dev/null -x hip Cargo.toml", false),
        ] {
            let line = format!("clang -cc1 {options}");
            let job = Job::from_words(&Vec::from_iter(line.split(' '))).unwrap();
            assert_eq!(compiles_hip_file(&job), expected, "{options}");
        }
    }

    #[test]
    fn the_content_of_headers_counts_and_so_does_which_are_one_file() {
        let folder = tempfile::tempdir().unwrap();
        let headers = ["a.h", "b.h"].map(|name| folder.path().join(name));
        let key = |started| with_inputs(Digest::of("command"), &headers, started);
        let later = SystemTime::now() + Duration::from_secs(60);
        fs::write(&headers[0], "int a;").unwrap();
        fs::write(&headers[1], "int b;").unwrap();
        let different = key(later).unwrap();
        fs::write(&headers[1], "int a;").unwrap();
        let copied = key(later).unwrap();
        fs::remove_file(&headers[1]).unwrap();
        fs::hard_link(&headers[0], &headers[1]).unwrap();
        assert_ne!(different, copied);
        assert_ne!(copied, key(later).unwrap());
        assert!(key(SystemTime::UNIX_EPOCH).is_err());
    }
}
