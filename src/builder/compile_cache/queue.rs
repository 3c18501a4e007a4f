//! One driver's queued jobs. Each job comes from a process of its own, so the queue is a folder.

use super::job::Job;
use crate::files;
use anyhow::Result;
use fs_err as fs;
use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

pub struct CallQueue {
    folder: PathBuf,
}

impl CallQueue {
    pub fn of_driver(queues: &Path, driver: &str) -> Self {
        Self {
            folder: queues.join(driver),
        }
    }

    /// Waits until no other call uses the queue, and keeps it so until the file is dropped.
    pub fn lock(&self) -> Result<fs::File> {
        let file = fs::File::create(self.folder.with_extension("lock"))?;
        file.file().lock()?;
        Ok(file)
    }

    pub fn is_empty(&self) -> bool {
        !self.folder.exists()
    }

    pub fn push(&self, job: &Job) -> Result<()> {
        let mut content = job.program.as_os_str().as_bytes().to_vec();
        for argument in &job.arguments {
            content.push(0);
            content.extend(argument.as_bytes());
        }
        fs::create_dir_all(&self.folder)?;
        let position = format!("{:06}", files::children(&self.folder)?.len());
        Ok(fs::write(self.folder.join(position), content)?)
    }

    /// Empties the queue, and returns its jobs, oldest first.
    pub fn take_all(&self) -> Result<Vec<Job>> {
        let mut jobs = Vec::new();
        for path in files::children(&self.folder)? {
            let content = fs::read(path)?;
            let words = content.split(|byte| *byte == 0).map(OsStr::from_bytes);
            jobs.extend(Job::from_words(&Vec::from_iter(words)));
        }
        files::remove(&self.folder)?;
        Ok(jobs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_gets_its_own_calls_back_once_in_order_and_unchanged() {
        let queues = tempfile::tempdir().unwrap();
        let queue = |driver| CallQueue::of_driver(queues.path(), driver);
        let odd = OsStr::from_bytes(b"a b\n\xff");
        let job = |words: &[&OsStr]| Job::from_words(words).unwrap();
        let mut jobs = vec![job(&[odd]), job(&[odd, odd, "".as_ref()])];
        jobs.extend((0..12).map(|number| job(&[number.to_string().as_ref()])));
        for job in &jobs {
            queue("1").push(job).unwrap();
        }
        assert!(queue("2").take_all().unwrap().is_empty());
        assert_eq!(queue("1").take_all().unwrap(), jobs);
        assert!(queue("1").is_empty());
    }
}
