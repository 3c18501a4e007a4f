//! One budget of jobs for all running packages: a FIFO of tokens, as Make 4.4 and Ninja 1.13 use.

use anyhow::{Context, Result};
use fs_err::{File, OpenOptions, os::unix::fs::OpenOptionsExt};
use rustix::fs::{CWD, FileType, Mode, mknodat};
use std::{
    io::{Read, Write},
    path::{Path, PathBuf},
};

/// A pipe is sure to hold this many tokens.
const MAX_JOBS: usize = 4096;

/// The free tokens, which running build tools take and return at any time.
pub trait TokenPool {
    /// Takes up to `wanted` tokens without waiting, and returns how many it got.
    fn take(&self, wanted: usize) -> usize;
    fn put(&self, count: usize);
}

pub struct Jobserver {
    pub path: PathBuf,
    pub jobs: usize,
    pub pipe: Pipe,
}

/// The jobs that one build may run: `count` of its own, and those that it gets from `server`.
pub struct Slots<'a> {
    pub server: &'a Jobserver,
    pub count: usize,
}

impl Jobserver {
    /// The pipe starts empty: the caller holds all the tokens.
    pub fn new(folder: &Path, jobs: usize) -> Result<Self> {
        let path = folder.join("jobserver");
        mknodat(CWD, &path, FileType::Fifo, Mode::RUSR | Mode::WUSR, 0)
            .with_context(|| format!("cannot make the FIFO {}", path.display()))?;
        Ok(Self {
            pipe: Pipe::open(&path)?,
            path,
            jobs: jobs.min(MAX_JOBS),
        })
    }
}

/// One process's end of the FIFO.
pub struct Pipe(File);

impl Pipe {
    pub fn open(fifo: &Path) -> Result<Self> {
        let mut options = OpenOptions::new();
        options
            .read(true)
            .write(true)
            .custom_flags(libc::O_NONBLOCK);
        Ok(Self(options.open(fifo)?))
    }
}

impl TokenPool for Pipe {
    fn take(&self, wanted: usize) -> usize {
        // A faulty tool may return more tokens than it took, so allow for more than `MAX_JOBS`.
        let mut tokens = vec![0; wanted.min(2 * MAX_JOBS)];
        // Reading an empty pipe fails with `WouldBlock`.
        (&self.0).read(&mut tokens).unwrap_or(0)
    }

    fn put(&self, count: usize) {
        // The pipe is open at both ends and has room for all tokens, so this cannot fail.
        let _ = (&self.0).write_all(&vec![b'+'; count]);
    }
}
