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
pub const MAX_JOBS: usize = 4096;

pub struct Jobserver {
    pub path: PathBuf,
    pub jobs: usize,
    waiting: File,
    impatient: File,
}

/// Tokens that go back when dropped.
pub struct Slots<'a> {
    pub server: &'a Jobserver,
    pub count: usize,
}

impl Jobserver {
    pub fn new(folder: &Path, jobs: usize) -> Result<Self> {
        let path = folder.join("jobserver");
        mknodat(CWD, &path, FileType::Fifo, Mode::RUSR | Mode::WUSR, 0)
            .with_context(|| format!("cannot make the FIFO {}", path.display()))?;
        let open = |flags: OFlags| {
            File::options().read(true).write(true).custom_flags(flags.bits() as i32).open(&path)
        };
        let (mut waiting, impatient) = (open(OFlags::empty())?, open(OFlags::NONBLOCK)?);
        let jobs = jobs.min(MAX_JOBS);
        waiting.write_all(&vec![b'+'; jobs])?;
        Ok(Self { path, jobs, waiting, impatient })
    }

    /// Waits for one token.
    pub fn acquire(&self) -> Result<Slots<'_>> {
        (&self.waiting).read_exact(&mut [0])?;
        Ok(Slots { server: self, count: 1 })
    }
}

impl Slots<'_> {
    /// Takes the tokens that are free now, until it has `wanted`.
    pub fn grow_to(&mut self, wanted: usize) {
        let mut tokens = vec![0; wanted.saturating_sub(self.count)];
        self.count += (&self.server.impatient).read(&mut tokens).unwrap_or(0);
    }
}

impl Drop for Slots<'_> {
    fn drop(&mut self) {
        // The pipe is open at both ends and held these tokens before, so this cannot fail.
        let _ = (&self.server.waiting).write_all(&vec![b'+'; self.count]);
    }
}
