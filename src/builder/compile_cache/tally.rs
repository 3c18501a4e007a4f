//! Counts what one build ran and what it took from the cache, and notes why a job was not cached.

use anyhow::{Error, Result};
use fs_err as fs;
use std::{collections::BTreeSet, fmt, io::Write, path::Path};

const EVENTS: &str = "tally";
const REASONS: &str = "uncached";
const MOST_REASONS_SHOWN: usize = 5;

#[derive(Clone, Copy)]
pub enum Event {
    CompileRun,
    CompileCached,
    LinkRun,
    LinkCached,
}

impl Event {
    /// Each event is one byte appended to a file in `folder`, so processes need no lock.
    pub fn count(self, folder: &Path) -> Result<()> {
        append(&folder.join(EVENTS), &[self as u8])
    }
}

/// The note is only for the log, so a failure to write it fails no job.
pub fn note_uncached(folder: &Path, reason: &Error) {
    let _ = append(&folder.join(REASONS), format!("{reason}\n").as_bytes());
}

fn append(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut options = fs::OpenOptions::new();
    let mut file = options.append(true).create(true).open(path)?;
    Ok(file.write_all(bytes)?)
}

pub struct Counts {
    events: Vec<u8>,
    reasons: BTreeSet<String>,
}

impl Counts {
    /// `None` if nothing was counted or noted in this folder.
    pub fn read(folder: &Path) -> Option<Self> {
        let events = fs::read(folder.join(EVENTS)).unwrap_or_default();
        let reasons = fs::read_to_string(folder.join(REASONS)).unwrap_or_default();
        let reasons: BTreeSet<_> = reasons.lines().map(String::from).collect();
        (!events.is_empty() || !reasons.is_empty()).then_some(Self { events, reasons })
    }

    pub fn any_cached(&self) -> bool {
        self.of(Event::CompileCached) + self.of(Event::LinkCached) > 0
    }

    fn of(&self, event: Event) -> usize {
        memchr::memchr_iter(event as u8, &self.events).count()
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for reason in self.reasons.iter().take(MOST_REASONS_SHOWN) {
            writeln!(f, "a job of clang is not cached: {reason}")?;
        }
        let share =
            |cached, run| format!("{} of {}", self.of(cached), self.of(cached) + self.of(run));
        write!(
            f,
            "from the cache: {} HIP compiles, {} device links",
            share(Event::CompileCached, Event::CompileRun),
            share(Event::LinkCached, Event::LinkRun)
        )
    }
}
