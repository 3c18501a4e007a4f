//! Watches which files a job opens.
//!
//! Neither the options nor the depfile name all that a job reads: the assembler has `.incbin`, and a
//! linker script has `INPUT`. Macros and bitcode hide those from any search of the text. So the job
//! runs with a library that lists what it opens (`steps/preload/opened_files.c`).

use super::{context::JobContext, job::Job};
use anyhow::{Result, ensure};
use fs_err as fs;
use std::{
    collections::HashSet,
    ffi::OsStr,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::Path,
};
use tempfile::TempPath;

const LIST_VARIABLE: &str = "ROCBUILD_OPENED_FILES";

/// What the names of one file have in common: its device and its inode.
pub type FileId = (u64, u64);

pub fn file_id(path: &Path) -> Result<FileId> {
    let file = fs::metadata(path)?;
    Ok((file.dev(), file.ino()))
}

/// A job that has succeeded.
pub struct WatchedRun {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    opened: TempPath,
}

impl WatchedRun {
    /// Runs the job, and passes on what it has printed once it ends.
    pub fn of(context: &JobContext, job: &Job) -> Result<Self> {
        let opened = tempfile::NamedTempFile::new_in(context.queues)?.into_temp_path();
        let preload = [context.preload, context.watcher].join(OsStr::new(" "));
        let variables = [("LD_PRELOAD", &*preload), (LIST_VARIABLE, opened.as_ref())];
        let finished = job.capture(&variables)?;
        (context.relay)(&finished.stdout, &finished.stderr)?;
        job.ensure_success(finished.status)?;
        Ok(Self {
            stdout: finished.stdout,
            stderr: finished.stderr,
            opened,
        })
    }

    /// Fails unless the job has read only files of `covered`.
    pub fn ensure_read_only<'a>(&self, covered: impl Iterator<Item = &'a Path>) -> Result<()> {
        let covered: HashSet<FileId> = covered.map(file_id).collect::<Result<_>>()?;
        let list = fs::read(&self.opened)?;
        // A static program loads no library.
        ensure!(!list.is_empty(), "the tool cannot be watched");
        let names = list.split(|byte| *byte == 0).filter(|it| !it.is_empty());
        for path in names.map(|name| Path::new(OsStr::from_bytes(name))) {
            ensure!(
                describes_the_machine(path) || path.is_dir() || covered.contains(&file_id(path)?),
                "{} is read, and no list of inputs names it",
                path.display()
            );
        }
        Ok(())
    }
}

/// LLVM counts the processors, and seeds the names of its temporary files.
fn describes_the_machine(path: &Path) -> bool {
    ["/proc/cpuinfo", "/sys", "/dev/urandom", "/dev/null"]
        .iter()
        .any(|start| path.starts_with(start))
}
