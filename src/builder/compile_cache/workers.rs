//! Works through a list of tasks in parallel, within a build's budget of jobs.

use crate::builder::schedule::jobserver::{Pipe, TokenPool};
use anyhow::Result;
use std::{
    path::Path,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    thread,
    time::Duration,
};

const RETRY_AFTER: Duration = Duration::from_millis(10);

pub struct Workers<'a> {
    /// How many workers may run without a token.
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
        let pipe = fifo.map(Pipe::open).transpose()?;
        let tokens_held = AtomicUsize::new(0);
        let next = AtomicUsize::new(0);
        let work_through = || {
            let mut outcome = Ok(());
            while let Some(task) = tasks.get(next.fetch_add(1, SeqCst)) {
                outcome = work(task);
                if outcome.is_err() {
                    next.store(tasks.len(), SeqCst);
                }
            }
            // Whichever worker ends first returns a token, and a slower one goes on in its place.
            let held = tokens_held.try_update(SeqCst, SeqCst, |held| held.checked_sub(1));
            if let (Some(pipe), Ok(_)) = (&pipe, held) {
                pipe.put(1);
            }
            outcome
        };
        let work_with_token = |pipe: &Pipe| {
            while next.load(SeqCst) < tasks.len() {
                if pipe.take(1) == 1 {
                    tokens_held.fetch_add(1, SeqCst);
                    return work_through();
                }
                thread::sleep(RETRY_AFTER);
            }
            Ok(())
        };
        thread::scope(|scope| {
            let mut threads = Vec::new();
            for number in 0..count {
                if number < self.granted {
                    threads.push(scope.spawn(work_through));
                } else if let Some(pipe) = &pipe {
                    threads.push(scope.spawn(move || work_with_token(pipe)));
                }
            }
            for thread in threads {
                thread.join().expect("a worker does not panic")?;
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::builder::schedule::jobserver::Jobserver;
    use anyhow::bail;
    use std::{
        collections::HashSet,
        sync::{Barrier, Mutex},
    };

    /// Runs `test` with one granted worker and a jobserver, and returns the tokens left in that.
    fn with_jobserver(tokens: usize, test: impl FnOnce(Workers)) -> usize {
        let folder = tempfile::tempdir().unwrap();
        let server = Jobserver::new(folder.path(), tokens).unwrap();
        server.pipe.put(tokens);
        test(Workers {
            granted: 1,
            jobserver: Some(&server.path),
        });
        server.pipe.take(usize::MAX)
    }

    #[test]
    fn a_token_adds_a_worker_and_goes_back_even_after_a_failure() {
        let left = with_jobserver(1, |workers| {
            let both_started = Barrier::new(2);
            let outcome = workers.run(4, &[1, 2], |_| {
                both_started.wait();
                bail!("failed")
            });
            assert!(outcome.is_err());
        });
        assert_eq!(left, 1);
    }

    #[test]
    fn without_tokens_the_granted_worker_does_everything() {
        let done = Mutex::new(Vec::new());
        let left = with_jobserver(0, |workers| {
            let record = |task: &i32| {
                done.lock().unwrap().push((*task, thread::current().id()));
                Ok(())
            };
            workers.run(4, &[1, 2, 3], record).unwrap();
        });
        let (tasks, threads): (Vec<_>, HashSet<_>) = done.into_inner().unwrap().into_iter().unzip();
        assert_eq!(tasks, [1, 2, 3]);
        assert_eq!(threads.len(), 1);
        assert_eq!(left, 0);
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
