//! Works through a list of tasks in parallel, within a build's budget of jobs.

use anyhow::Result;
use fs_err::{File, OpenOptions, os::unix::fs::OpenOptionsExt};
use rustix::fs::OFlags;
use std::{
    io::{ErrorKind, Read, Write},
    path::Path,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    thread,
    time::Duration,
};

const RETRY_AFTER: Duration = Duration::from_millis(50);

pub struct Workers<'a> {
    pub at_most: usize,
    /// How many may work without a token.
    pub granted: usize,
    /// The FIFO from which each further worker takes a token.
    pub jobserver: Option<&'a Path>,
}

impl Workers<'_> {
    /// After a failure no task starts, but those that are running finish.
    pub fn run<T: Sync>(&self, tasks: &[T], work: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
        let next = AtomicUsize::new(0);
        let has_tasks = || next.load(SeqCst) < tasks.len();
        let work_through = || {
            while let Some(task) = tasks.get(next.fetch_add(1, SeqCst)) {
                if let Err(error) = work(task) {
                    next.store(tasks.len(), SeqCst);
                    return Err(error);
                }
            }
            Ok(())
        };
        thread::scope(|scope| {
            let mut threads = Vec::new();
            for number in 0..self.at_most.min(tasks.len()) {
                if number < self.granted {
                    threads.push(scope.spawn(work_through));
                } else if let Some(fifo) = self.jobserver {
                    threads.push(scope.spawn(move || with_token(fifo, has_tasks, work_through)));
                }
            }
            for thread in threads {
                thread.join().expect("a worker does not panic")?;
            }
            Ok(())
        })
    }
}

/// Runs `work` while holding a token, unless it stops being needed before one is free.
fn with_token(
    fifo: &Path,
    is_needed: impl Fn() -> bool,
    work: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let mut pipe = open_without_blocking(fifo)?;
    let mut token = [0];
    while is_needed() {
        match pipe.read_exact(&mut token) {
            Ok(()) => {
                let outcome = work();
                pipe.write_all(&token)?;
                return outcome;
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => thread::sleep(RETRY_AFTER),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

fn open_without_blocking(fifo: &Path) -> Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).write(true);
    options.custom_flags(OFlags::NONBLOCK.bits() as i32);
    Ok(options.open(fifo)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use anyhow::bail;
    use rustix::fs::{CWD, FileType, Mode, mknodat};
    use std::{
        collections::HashSet,
        sync::{Barrier, Mutex},
    };

    /// Runs `test` with one granted worker and a jobserver, and returns the tokens left in that.
    fn with_jobserver(tokens: &str, test: impl FnOnce(Workers)) -> String {
        let folder = tempfile::tempdir().unwrap();
        let fifo = folder.path().join("fifo");
        mknodat(CWD, &fifo, FileType::Fifo, Mode::RUSR | Mode::WUSR, 0).unwrap();
        let mut pipe = open_without_blocking(&fifo).unwrap();
        pipe.write_all(tokens.as_bytes()).unwrap();
        test(Workers {
            at_most: 4,
            granted: 1,
            jobserver: Some(&fifo),
        });
        let mut left = Vec::new();
        let end = pipe.read_to_end(&mut left).unwrap_err();
        assert_eq!(end.kind(), ErrorKind::WouldBlock);
        String::from_utf8(left).unwrap()
    }

    #[test]
    fn a_token_adds_a_worker_and_goes_back_even_after_a_failure() {
        let left = with_jobserver("+", |workers| {
            let both_started = Barrier::new(2);
            let outcome = workers.run(&[1, 2], |_| {
                both_started.wait();
                bail!("failed")
            });
            assert!(outcome.is_err());
        });
        assert_eq!(left, "+");
    }

    #[test]
    fn without_tokens_the_granted_worker_does_everything() {
        let done = Mutex::new(Vec::new());
        let left = with_jobserver("", |workers| {
            let record = |task: &i32| {
                done.lock().unwrap().push((*task, thread::current().id()));
                Ok(())
            };
            workers.run(&[1, 2, 3], record).unwrap();
        });
        let (tasks, threads): (Vec<_>, HashSet<_>) = done.into_inner().unwrap().into_iter().unzip();
        assert_eq!(tasks, [1, 2, 3]);
        assert_eq!(threads.len(), 1);
        assert_eq!(left, "");
    }

    #[test]
    fn no_task_starts_after_a_failure() {
        let workers = Workers {
            at_most: 1,
            granted: 4,
            jobserver: None,
        };
        let started = AtomicUsize::new(0);
        let outcome = workers.run(&[1, 2, 3], |task| {
            started.fetch_add(1, SeqCst);
            bail!("task {task} failed")
        });
        assert_eq!(outcome.unwrap_err().to_string(), "task 1 failed");
        assert_eq!(started.into_inner(), 1);
    }
}
