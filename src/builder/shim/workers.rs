//! Works through a list of tasks in parallel, within a build's budget of jobs.

use anyhow::Result;
use fs_err::{File, OpenOptions, os::unix::fs::OpenOptionsExt};
use rustix::fs::OFlags;
use std::{
    io::{ErrorKind, Read, Write},
    path::Path,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

const RETRY_AFTER: Duration = Duration::from_millis(10);

pub struct Workers<'a> {
    /// How many may work without a token.
    pub granted: usize,
    /// The FIFO from which each further worker takes a token.
    pub jobserver: Option<&'a Path>,
}

impl Workers<'_> {
    /// After a failure no task starts, but those that are running finish.
    pub fn run<T: Sync>(
        &self,
        at_most: usize,
        tasks: &[T],
        work: impl Fn(&T) -> Result<()> + Sync,
    ) -> Result<()> {
        let count = at_most.min(tasks.len());
        let fifo = self.jobserver.filter(|_| count > self.granted);
        let tokens = fifo.map(Tokens::open).transpose()?;
        let next = AtomicUsize::new(0);
        let has_tasks = || next.load(SeqCst) < tasks.len();
        let work_through = || {
            let mut outcome = Ok(());
            while let Some(task) = tasks.get(next.fetch_add(1, SeqCst)) {
                outcome = work(task);
                if outcome.is_err() {
                    next.store(tasks.len(), SeqCst);
                }
            }
            // Whichever worker ends first frees a token: a slower one goes on in its place.
            outcome.and(tokens.as_ref().map_or(Ok(()), Tokens::give_back))
        };
        thread::scope(|scope| {
            let mut threads = Vec::new();
            for number in 0..count {
                if number < self.granted {
                    threads.push(scope.spawn(work_through));
                } else if let Some(tokens) = &tokens {
                    threads.push(scope.spawn(move || match tokens.take(has_tasks)? {
                        true => work_through(),
                        false => Ok(()),
                    }));
                }
            }
            for thread in threads {
                thread.join().expect("a worker does not panic")?;
            }
            Ok(())
        })
    }
}

struct Tokens {
    pipe: File,
    held: Mutex<Vec<u8>>,
}

impl Tokens {
    fn open(fifo: &Path) -> Result<Self> {
        Ok(Self {
            pipe: open_without_blocking(fifo)?,
            held: Mutex::default(),
        })
    }

    /// Returns false if a token stops being needed before one is free.
    fn take(&self, is_needed: impl Fn() -> bool) -> Result<bool> {
        let mut token = [0];
        while is_needed() {
            match (&self.pipe).read_exact(&mut token) {
                Ok(()) => {
                    self.held.lock().expect("no holder panics").extend(token);
                    return Ok(true);
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => thread::sleep(RETRY_AFTER),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(false)
    }

    fn give_back(&self) -> Result<()> {
        let token = self.held.lock().expect("no holder panics").pop();
        Ok((&self.pipe).write_all(token.as_slice())?)
    }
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
    use std::{collections::HashSet, sync::Barrier};

    /// Runs `test` with one granted worker and a jobserver, and returns the tokens left in that.
    fn with_jobserver(tokens: &str, test: impl FnOnce(Workers)) -> String {
        let folder = tempfile::tempdir().unwrap();
        let fifo = folder.path().join("fifo");
        mknodat(CWD, &fifo, FileType::Fifo, Mode::RUSR | Mode::WUSR, 0).unwrap();
        let mut pipe = open_without_blocking(&fifo).unwrap();
        pipe.write_all(tokens.as_bytes()).unwrap();
        test(Workers {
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
            let outcome = workers.run(4, &[1, 2], |_| {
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
            workers.run(4, &[1, 2, 3], record).unwrap();
        });
        let (tasks, threads): (Vec<_>, HashSet<_>) = done.into_inner().unwrap().into_iter().unzip();
        assert_eq!(tasks, [1, 2, 3]);
        assert_eq!(threads.len(), 1);
        assert_eq!(left, "");
    }

    #[test]
    fn no_task_starts_after_a_failure() {
        let workers = Workers {
            granted: 4,
            jobserver: None,
        };
        let started = AtomicUsize::new(0);
        let outcome = workers.run(1, &[1, 2, 3], |task| {
            started.fetch_add(1, SeqCst);
            bail!("task {task} failed")
        });
        assert_eq!(outcome.unwrap_err().to_string(), "task 1 failed");
        assert_eq!(started.into_inner(), 1);
    }
}
