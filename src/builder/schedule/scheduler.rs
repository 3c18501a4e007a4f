//! Decides which packages run side by side, within one budget of jobs and of memory.
//!
//! The budget of `-j` is a number of tokens. A token is with a running package, or in the pool (the
//! jobserver's FIFO), or held back by the scheduler. A package whose Ninja or Make reads the
//! jobserver starts with one token, and takes more from the pool as it goes. Any other package gets
//! a fixed share when it starts.
//!
//! Of the packages whose dependencies and sources are there, the head of the longest remaining path
//! starts first (`Queue`). Tokens go to the pool only while no further package can start.
//!
//! Each package has a ceiling: the number of its largest compiler that fit in memory. While it runs,
//! the scheduler holds back all tokens above that ceiling. A package that runs out of memory is
//! queued again with at most half the jobs. After any other failure, nothing more starts.
//!
//! The scheduler starts no thread or process. The executor asks it what to start, and tells it what
//! has ended.

use super::{jobserver::TokenPool, queue::Queue};
use crate::{builder::usage, host::memory::Limit};
use std::collections::BTreeMap;

/// What the scheduler must know of a package that has work.
pub struct Needs {
    /// Whether its build tool takes more tokens from the pool as it goes.
    pub shares_jobs: bool,
    /// The memory that one of its jobs takes; zero if unknown.
    pub job_bytes: u64,
    pub has_sources: bool,
}

pub struct Start<Id> {
    pub id: Id,
    /// The tokens that the package holds until it ends.
    pub tokens: usize,
    /// The most jobs that may run, in all packages together, while this package runs.
    pub ceiling: usize,
}

pub enum Next<Id> {
    Start(Start<Id>),
    /// A package could start, but the running ones have all the tokens.
    WaitForToken,
    /// Nothing can start until a package ends or its sources arrive.
    WaitForEvent,
    Done,
}

pub enum Ending {
    Succeeded,
    OutOfMemory { largest_process: u64 },
    Failed,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Finished,
    /// The package is queued again, with fewer jobs.
    Retry,
    /// Nothing more starts. Running packages may finish, so that their time is not lost.
    Stop,
}

struct Pending {
    needs: Needs,
    ceiling: usize,
}

pub struct Scheduler<'a, Id> {
    queue: Queue<Id>,
    /// The packages that have not succeeded yet, running or not.
    pending: BTreeMap<Id, Pending>,
    /// The tokens that each running package started with.
    running: BTreeMap<Id, usize>,
    jobs: usize,
    memory: Option<&'a Limit>,
    pool: &'a dyn TokenPool,
    /// Tokens that are neither in the pool nor with a package.
    held: usize,
    stopped: bool,
}

impl<'a, Id: Copy + Ord> Scheduler<'a, Id> {
    /// `work` has each node to which `queue` gives a time.
    pub fn new(
        queue: Queue<Id>,
        work: BTreeMap<Id, Needs>,
        jobs: usize,
        memory: Option<&'a Limit>,
        pool: &'a dyn TokenPool,
    ) -> Self {
        let mut pending = BTreeMap::new();
        for (id, needs) in work {
            let ceiling = usage::fitting(jobs, needs.job_bytes, memory);
            pending.insert(id, Pending { needs, ceiling });
        }
        Self {
            queue,
            pending,
            running: BTreeMap::new(),
            jobs,
            memory,
            pool,
            held: jobs,
            stopped: false,
        }
    }

    pub fn queue(&self) -> &Queue<Id> {
        &self.queue
    }

    pub fn unfinished(&self) -> usize {
        self.pending.len()
    }

    pub fn awaits_sources(&self) -> bool {
        self.pending.values().any(|it| !it.needs.has_sources)
    }

    pub fn sources_arrived(&mut self, id: Id) {
        self.pending_mut(id).needs.has_sources = true;
    }

    pub fn stop(&mut self) {
        self.stopped = true;
    }

    /// What to do now. After a `Start`, ask again at once.
    pub fn next_action(&mut self) -> Next<Id> {
        if self.running.is_empty() {
            if self.pending.is_empty() || self.stopped {
                return Next::Done;
            }
            // Count afresh, since a process that was killed never returned its tokens.
            self.pool.take(usize::MAX);
            self.held = self.jobs;
        }
        if let Some(id) = self.first_candidate() {
            let ceiling = self.running_ceiling().min(self.pending[&id].ceiling);
            if self.running.len() < ceiling {
                return self.try_start(id, ceiling);
            }
        }
        // Nothing can start, so the running packages may use every token that memory allows.
        let withheld = self.jobs - self.running_ceiling();
        let spare = self.held.saturating_sub(withheld);
        self.held -= spare;
        self.pool.put(spare);
        Next::WaitForEvent
    }

    pub fn ended(&mut self, id: Id, ending: Ending) -> Verdict {
        let tokens = self.running.remove(&id).expect("it was started");
        self.held += tokens;
        let Pending { needs, ceiling } = &self.pending[&id];
        match ending {
            Ending::Succeeded => {
                self.pending.remove(&id);
                self.queue.finish(id);
                Verdict::Finished
            }
            Ending::OutOfMemory { largest_process } if *ceiling > 1 && !self.stopped => {
                let had = if needs.shares_jobs { *ceiling } else { tokens };
                let fewer = usage::fitting(had / 2, largest_process, self.memory);
                self.pending_mut(id).ceiling = fewer;
                self.queue.put_back(id);
                Verdict::Retry
            }
            Ending::OutOfMemory { .. } | Ending::Failed => {
                self.stop();
                Verdict::Stop
            }
        }
    }

    fn pending_mut(&mut self, id: Id) -> &mut Pending {
        self.pending.get_mut(&id).expect("it has work")
    }

    fn first_candidate(&self) -> Option<Id> {
        if self.stopped {
            return None;
        }
        let mut ready = self.queue.ready();
        ready.find(|id| self.pending[id].needs.has_sources)
    }

    /// The most jobs that the running packages allow.
    fn running_ceiling(&self) -> usize {
        let ceilings = self.running.keys().map(|id| self.pending[id].ceiling);
        ceilings.min().unwrap_or(self.jobs)
    }

    fn try_start(&mut self, id: Id, ceiling: usize) -> Next<Id> {
        let wanted = if self.pending[&id].needs.shares_jobs {
            1
        } else {
            // This package cannot give tokens back while it runs, so it gets only an equal share.
            let packages = self.running.len() + self.queue.ready().len();
            (ceiling / packages).max(1)
        };
        let withheld = self.jobs - ceiling;
        let lacking = (withheld + wanted).saturating_sub(self.held);
        self.held += self.pool.take(lacking);
        if self.held <= withheld {
            return Next::WaitForToken;
        }
        let tokens = wanted.min(self.held - withheld);
        self.held -= tokens;
        self.queue.take(id);
        self.running.insert(id, tokens);
        Next::Start(Start {
            id,
            tokens,
            ceiling: self.pending[&id].ceiling,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::builder::schedule::queue::tests::queue;
    use std::cell::Cell;

    impl TokenPool for Cell<usize> {
        fn take(&self, wanted: usize) -> usize {
            let taken = wanted.min(self.get());
            self.set(self.get() - taken);
            taken
        }

        fn put(&self, count: usize) {
            self.set(self.get() + count);
        }
    }

    const MEMORY: Limit = Limit {
        bytes: 100,
        set_by: "the test",
    };
    const SHARING: Needs = Needs {
        shares_jobs: true,
        job_bytes: 0,
        has_sources: true,
    };
    const FIXED: Needs = Needs {
        shares_jobs: false,
        ..SHARING
    };

    /// Each row is a package, its dependencies and its needs. All take equally long.
    fn scheduler<'a, const N: usize>(
        jobs: usize,
        pool: &'a Cell<usize>,
        rows: [(char, &str, Needs); N],
    ) -> Scheduler<'a, char> {
        let graph = rows.each_ref().map(|row| (row.0, row.1, Some(1)));
        let work = rows.map(|(id, _, needs)| (id, needs));
        Scheduler::new(queue(&graph), work.into(), jobs, Some(&MEMORY), pool)
    }

    /// Each package that starts now with its tokens, and then why no other does.
    fn starts(scheduler: &mut Scheduler<char>) -> String {
        let mut text = String::new();
        loop {
            match scheduler.next_action() {
                Next::Start(start) => text += &format!("{}{} ", start.id, start.tokens),
                Next::WaitForToken => return text + "token",
                Next::WaitForEvent => return text + "wait",
                Next::Done => return text + "done",
            }
        }
    }

    fn out_of_memory(largest_process: u64) -> Ending {
        Ending::OutOfMemory { largest_process }
    }

    #[test]
    fn sharing_packages_get_one_token_each_and_the_pool_gets_the_rest() {
        let pool = Cell::new(0);
        let rows = [('a', "", SHARING), ('b', "", SHARING), ('c', "ab", SHARING)];
        let mut scheduler = scheduler(8, &pool, rows);
        assert_eq!(starts(&mut scheduler), "a1 b1 wait");
        assert_eq!(pool.get(), 6);
        assert_eq!(scheduler.ended('a', Ending::Succeeded), Verdict::Finished);
        assert_eq!(starts(&mut scheduler), "wait");
        assert_eq!(pool.get(), 7);
        scheduler.ended('b', Ending::Succeeded);
        assert_eq!(starts(&mut scheduler), "c1 wait");
        scheduler.ended('c', Ending::Succeeded);
        assert_eq!(starts(&mut scheduler), "done");
    }

    #[test]
    fn other_packages_split_the_jobs() {
        let pool = Cell::new(0);
        let mut scheduler = scheduler(8, &pool, [('a', "", FIXED), ('b', "", FIXED)]);
        assert_eq!(starts(&mut scheduler), "a4 b4 wait");
        assert_eq!(pool.get(), 0);
    }

    #[test]
    fn no_more_packages_run_than_there_are_jobs() {
        let pool = Cell::new(0);
        let rows = [('a', "", FIXED), ('b', "", FIXED), ('c', "", FIXED)];
        let mut scheduler = scheduler(2, &pool, rows);
        assert_eq!(starts(&mut scheduler), "a1 b1 wait");
        scheduler.ended('b', Ending::Succeeded);
        assert_eq!(starts(&mut scheduler), "c1 wait");
    }

    #[test]
    fn a_package_waits_for_its_sources_and_then_for_a_token() {
        let pool = Cell::new(0);
        let unfetched = Needs {
            has_sources: false,
            ..SHARING
        };
        let mut scheduler = scheduler(4, &pool, [('a', "", unfetched), ('b', "", SHARING)]);
        assert_eq!(starts(&mut scheduler), "b1 wait");
        // The build tool of `b` takes every free token.
        pool.set(0);
        scheduler.sources_arrived('a');
        assert_eq!(starts(&mut scheduler), "token");
        pool.set(1);
        assert_eq!(starts(&mut scheduler), "a1 wait");
    }

    #[test]
    fn a_large_package_limits_all_jobs_while_it_runs() {
        let pool = Cell::new(0);
        let large = Needs {
            job_bytes: 30,
            ..SHARING
        };
        let mut scheduler = scheduler(8, &pool, [('a', "", large), ('b', "", SHARING)]);
        assert_eq!(starts(&mut scheduler), "a1 b1 wait");
        assert_eq!(pool.get(), 1);
        scheduler.ended('a', Ending::Succeeded);
        assert_eq!(starts(&mut scheduler), "wait");
        assert_eq!(pool.get(), 7);
    }

    #[test]
    fn running_out_of_memory_halves_the_jobs_until_one_is_left() {
        let pool = Cell::new(0);
        let mut scheduler = scheduler(4, &pool, [('a', "", FIXED)]);
        for expected in ["a4 wait", "a2 wait"] {
            assert_eq!(starts(&mut scheduler), expected);
            assert_eq!(scheduler.ended('a', out_of_memory(1)), Verdict::Retry);
        }
        assert_eq!(starts(&mut scheduler), "a1 wait");
        assert_eq!(scheduler.ended('a', out_of_memory(1)), Verdict::Stop);
        assert_eq!(starts(&mut scheduler), "done");
    }

    #[test]
    fn a_retry_fits_the_largest_process_that_was_seen() {
        let pool = Cell::new(0);
        let mut scheduler = scheduler(16, &pool, [('a', "", SHARING)]);
        assert_eq!(starts(&mut scheduler), "a1 wait");
        scheduler.ended('a', out_of_memory(30));
        assert_eq!(starts(&mut scheduler), "a1 wait");
        assert_eq!(pool.get(), 2);
    }

    #[test]
    fn after_a_failure_running_packages_finish_and_nothing_starts_or_retries() {
        let pool = Cell::new(0);
        let rows = [('a', "", FIXED), ('b', "", FIXED), ('c', "", FIXED)];
        let mut scheduler = scheduler(2, &pool, rows);
        assert_eq!(starts(&mut scheduler), "a1 b1 wait");
        assert_eq!(scheduler.ended('a', Ending::Failed), Verdict::Stop);
        assert_eq!(starts(&mut scheduler), "wait");
        assert_eq!(scheduler.ended('b', out_of_memory(1)), Verdict::Stop);
        assert_eq!(starts(&mut scheduler), "done");
    }

    #[test]
    fn tokens_that_died_with_a_process_are_replaced() {
        let pool = Cell::new(0);
        let mut scheduler = scheduler(4, &pool, [('a', "", SHARING), ('b', "a", FIXED)]);
        assert_eq!(starts(&mut scheduler), "a1 wait");
        pool.set(1);
        scheduler.ended('a', Ending::Succeeded);
        assert_eq!(starts(&mut scheduler), "b4 wait");
        assert_eq!(pool.get(), 0);
    }
}
