//! Counts what one build ran and what it took from the cache.

use anyhow::Result;
use fs_err as fs;
use std::{fmt, io::Write, path::Path};

const FILE: &str = "tally";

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
        let mut options = fs::OpenOptions::new();
        let mut file = options.append(true).create(true).open(folder.join(FILE))?;
        Ok(file.write_all(&[self as u8])?)
    }
}

pub struct Counts(Vec<u8>);

impl Counts {
    /// `None` if nothing was counted in this folder.
    pub fn read(folder: &Path) -> Option<Self> {
        fs::read(folder.join(FILE)).ok().map(Self)
    }

    pub fn any_cached(&self) -> bool {
        self.of(Event::CompileCached) + self.of(Event::LinkCached) > 0
    }

    fn of(&self, event: Event) -> usize {
        memchr::memchr_iter(event as u8, &self.0).count()
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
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
