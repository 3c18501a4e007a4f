//! One budget of jobs for all running packages: a FIFO of tokens, as Make 4.4 and Ninja 1.13 use.

use anyhow::{Context, Result};
use rustix::fs::{CWD, FileType, Mode, OFlags, mknodat};
use std::{
    fs::File,
    io::{Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

/// A pipe is sure to hold this many tokens.
const MAX_JOBS: usize = 4096;

pub struct Jobserver {
    pub path: PathBuf,
    pub jobs: usize,
    pipe: File,
}

/// Tokens that go back when dropped.
pub struct Slots<'a> {
    pub server: &'a Jobserver,
    pub count: usize,
}

impl Jobserver {
    /// The pipe is empty until tokens from `all` are let go.
    pub fn new(folder: &Path, jobs: usize) -> Result<Self> {
        let path = folder.join("jobserver");
        mknodat(CWD, &path, FileType::Fifo, Mode::RUSR | Mode::WUSR, 0)
            .with_context(|| format!("cannot make the FIFO {}", path.display()))?;
        let impatient = OFlags::NONBLOCK.bits() as i32;
        let pipe = File::options()
            .read(true)
            .write(true)
            .custom_flags(impatient)
            .open(&path)?;
        Ok(Self {
            path,
            jobs: jobs.min(MAX_JOBS),
            pipe,
        })
    }

    pub fn all(&self) -> Slots<'_> {
        Slots {
            server: self,
            count: self.jobs,
        }
    }
}

impl<'a> Slots<'a> {
    /// Takes the tokens that are free now, until it has `wanted`.
    pub fn grow_to(&mut self, wanted: usize) {
        let mut tokens = vec![0; wanted.saturating_sub(self.count)];
        self.count += (&self.server.pipe).read(&mut tokens).unwrap_or(0);
    }

    pub fn shrink_to(&mut self, wanted: usize) {
        drop(self.split(self.count.saturating_sub(wanted)));
    }

    pub fn split(&mut self, count: usize) -> Slots<'a> {
        self.count -= count;
        Slots {
            server: self.server,
            count,
        }
    }

    pub fn join(&mut self, mut other: Slots) {
        self.count += std::mem::take(&mut other.count);
    }

    /// While nothing runs: takes every token, and makes up for those that died with a process.
    pub fn reclaim_all(&mut self) {
        self.grow_to(2 * MAX_JOBS);
        self.count = self.server.jobs;
    }
}

impl Drop for Slots<'_> {
    fn drop(&mut self) {
        // The pipe is open at both ends and has room for all tokens, so this cannot fail.
        let _ = (&self.server.pipe).write_all(&vec![b'+'; self.count]);
    }
}
