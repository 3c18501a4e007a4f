//! Decides when waiting kernels have hung.
//!
//! A kernel may rightly wait for long: for a peer that is still starting, on a host that is short
//! of cores. So once a second the watchdog looks at all threads of the sandbox. A second in which
//! one of them worked, or wanted a core to work on, counts for little. It does count, because a
//! thread that spins looks the same.

use std::{
    collections::HashMap,
    fs,
    path::PathBuf,
    time::{Duration, Instant},
};

const INTERVAL: Duration = Duration::from_secs(1);
const BUSY_SECONDS_PER_IDLE_ONE: u64 = 20;
/// A thread that sleeps more often than this in a second is polling, and not working.
const POLLING_SLEEPS: u64 = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Thread {
    is_asleep: bool,
    sleeps: u64,
}

type Threads = HashMap<PathBuf, Thread>;

pub struct Watchdog {
    /// Both are in busy seconds.
    limit: u64,
    stalled: u64,
    progress: u64,
    last_look: Instant,
    threads: Threads,
}

impl Watchdog {
    pub fn new(idle_seconds: u32) -> Self {
        Self {
            limit: u64::from(idle_seconds) * BUSY_SECONDS_PER_IDLE_ONE,
            stalled: 0,
            progress: 0,
            last_look: Instant::now(),
            threads: Threads::new(),
        }
    }

    /// To be called often while kernels wait.
    pub fn sees_hang(&mut self, progress: u64) -> bool {
        if self.last_look.elapsed() < INTERVAL {
            return false;
        }
        self.last_look = Instant::now();
        self.count_second(progress, all_threads)
    }

    fn count_second(&mut self, progress: u64, look: impl FnOnce() -> Threads) -> bool {
        if progress != self.progress {
            (self.progress, self.stalled) = (progress, 0);
            return false;
        }
        let threads = look();
        let is_busy = threads.iter().any(|(id, now)| match self.threads.get(id) {
            None => true,
            Some(before) => !now.is_asleep && now.sleeps < before.sleeps + POLLING_SLEEPS,
        });
        self.threads = threads;
        self.stalled += if is_busy {
            1
        } else {
            BUSY_SECONDS_PER_IDLE_ONE
        };
        self.stalled > self.limit
    }
}

/// The sandbox has its own `/proc`. A thread that ends while this looks is left out, and so is
/// the thread that looks.
fn all_threads() -> Threads {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let is_process =
        |entry: &fs::DirEntry| entry.file_name().to_string_lossy().parse::<u32>().is_ok();
    let processes = entries("/proc".into()).filter(is_process);
    let own = fs::canonicalize("/proc/thread-self").ok();
    let folders = processes.flat_map(|process| entries(process.path().join("task")));
    let others = folders
        .map(|entry| entry.path())
        .filter(|folder| Some(folder) != own.as_ref());
    let threads = others.filter_map(|folder| {
        let status = fs::read_to_string(folder.join("status")).ok()?;
        Some((folder, parse_status(&status)?))
    });
    threads.collect()
}

fn parse_status(status: &str) -> Option<Thread> {
    let field = |name| {
        status
            .lines()
            .find_map(|line| line.strip_prefix(name))
            .map(str::trim)
    };
    Some(Thread {
        is_asleep: field("State:")?.starts_with(['S', 'Z']),
        sleeps: field("voluntary_ctxt_switches:")?.parse().ok()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second in which a hang is seen, with a patience of 10.
    fn hangs_at(progress: fn(u64) -> u64, is_asleep: bool, sleeps_per_second: u64) -> Option<u64> {
        let mut watchdog = Watchdog::new(10);
        (1..1000).find(|second| {
            let thread = Thread {
                is_asleep,
                sleeps: second * sleeps_per_second,
            };
            watchdog.count_second(progress(*second), || [("1".into(), thread)].into())
        })
    }

    #[test]
    fn a_host_that_sleeps_or_polls_gets_the_stated_time() {
        assert_eq!(hangs_at(|_| 0, true, 0), Some(11));
        assert_eq!(hangs_at(|_| 0, false, 500), Some(11));
    }

    #[test]
    fn a_host_that_works_or_waits_for_a_core_gets_far_longer() {
        assert_eq!(hangs_at(|_| 0, false, 3), Some(201));
    }

    #[test]
    fn any_progress_starts_the_count_again() {
        assert_eq!(hangs_at(|second| second / 9, true, 0), None);
    }

    #[test]
    fn the_kernels_status_file_is_understood() {
        let own = parse_status(&fs::read_to_string("/proc/thread-self/status").unwrap());
        assert!(!own.unwrap().is_asleep);
        let text =
            "State:\tS (sleeping)\nvoluntary_ctxt_switches:\t7\nnonvoluntary_ctxt_switches:\t9\n";
        assert_eq!(
            parse_status(text),
            Some(Thread {
                is_asleep: true,
                sleeps: 7
            })
        );
    }
}
