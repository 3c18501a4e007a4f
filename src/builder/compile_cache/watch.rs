//! Runs a job with a library that lists the paths which it looks at (`steps/preload/watcher.c`).
//!
//! Neither the options nor the depfile name all of those. A search for a header tries paths that do
//! not exist, the assembler has `.incbin`, and a linker script has `INPUT`.

use super::{
    context::JobContext,
    inputs::{self, Inputs, Question},
    job::Job,
};
use anyhow::{Context, Result, bail, ensure};
use fs_err as fs;
use std::{
    collections::BTreeSet,
    ffi::OsStr,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::Path,
    time::SystemTime,
};
use tempfile::TempPath;

const LIST_VARIABLE: &str = "ROCBUILD_WATCH_LIST";

/// A job that has succeeded.
pub struct WatchedRun {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    list: TempPath,
    /// By the clock that stamps files.
    started: SystemTime,
}

/// What a job has done with the file system.
#[derive(Default)]
pub struct Accesses {
    /// Each with the inode that it had, or 0.
    looked_at: BTreeSet<(Box<OsStr>, Question, u64)>,
    /// The files that it has written from their start.
    pub written: BTreeSet<Box<Path>>,
    /// The paths that it has changed in any other way.
    pub changed: BTreeSet<Box<Path>>,
}

impl WatchedRun {
    /// Runs the job, and passes on what it has printed once it ends.
    pub fn of(context: &JobContext, job: &Job) -> Result<Self> {
        let list = tempfile::NamedTempFile::new_in(context.queues)?.into_temp_path();
        let started = fs::metadata(&list)?.modified()?;
        let preload = [context.preload, context.watcher].join(OsStr::new(" "));
        let finished = job.capture(&[("LD_PRELOAD", &*preload), (LIST_VARIABLE, list.as_ref())])?;
        (context.relay)(&finished.stdout, &finished.stderr)?;
        job.ensure_success(finished.status)?;
        Ok(Self {
            stdout: finished.stdout,
            stderr: finished.stderr,
            list,
            started,
        })
    }

    /// Fails if the job has done something whose effect the list cannot tell.
    pub fn accesses(&self) -> Result<Accesses> {
        let list = fs::read(&self.list)?;
        // A static program loads no library.
        ensure!(!list.is_empty(), "the tool cannot be watched");
        let mut accesses = Accesses::default();
        for record in list.split(|byte| *byte == 0).filter(|it| !it.is_empty()) {
            let (kind, inode, path) = parse(record).context("the list of paths is damaged")?;
            if ["/proc", "/sys", "/dev"]
                .iter()
                .any(|it| path.starts_with(it))
                && !path.starts_with("/dev/shm")
            {
                let only_looks = matches!(kind, b's' | b'n');
                ensure!(
                    only_looks || has_no_effect(path),
                    "the tool opens {}",
                    path.display()
                );
                continue;
            }
            let asked = |question| (path.as_os_str().into(), question, inode);
            match kind {
                b'r' | b's' => accesses.looked_at.insert(asked(Question::Content)),
                b'n' => accesses.looked_at.insert(asked(Question::Target)),
                b'l' => accesses.looked_at.insert(asked(Question::Listing)),
                b'w' => accesses.written.insert(path.into()),
                b'c' => accesses.changed.insert(path.into()),
                _ => bail!("the tool {}", path.display()),
            };
        }
        Ok(accesses)
    }

    /// Fails unless each path that `is_input` is still as the job found it.
    pub fn ensure_unchanged(
        &self,
        accesses: &Accesses,
        is_input: impl Fn(&Path) -> bool,
    ) -> Result<()> {
        for (path, question, inode) in &accesses.looked_at {
            let path = Path::new(&**path);
            if !is_input(path) {
                continue;
            }
            let is_unchanged = match inputs::look_at(path)? {
                None => *inode == 0,
                // A folder's time changes with each name in it.
                Some(now) if now.is_dir() && *question != Question::Listing => now.ino() == *inode,
                Some(now) => now.ino() == *inode && now.modified()? < self.started,
            };
            ensure!(is_unchanged, "{} has just changed", path.display());
        }
        Ok(())
    }
}

impl Accesses {
    pub fn inputs(&self, is_input: impl Fn(&Path) -> bool) -> Inputs {
        let mut inputs = Inputs::default();
        for (path, question, _) in &self.looked_at {
            let path = Path::new(&**path);
            if is_input(path) {
                inputs.insert(path, *question);
            }
        }
        inputs
    }
}

fn parse(record: &[u8]) -> Option<(u8, u64, &Path)> {
    let (kind, rest) = record.split_first()?;
    let (inode, path) = rest.split_at(memchr::memchr(b' ', rest)?);
    let inode = str::from_utf8(inode).ok()?.parse().ok()?;
    Some((*kind, inode, Path::new(OsStr::from_bytes(&path[1..]))))
}

/// Programs count the processors, seed their hash tables and temporary names, and look for a terminal.
fn has_no_effect(path: &Path) -> bool {
    let starts = "/proc/cpuinfo /proc/sys /proc/self/maps /proc/filesystems /proc/mounts /sys \
        /dev/urandom /dev/null /dev/tty";
    starts.split(' ').any(|start| path.starts_with(start))
}
