//! Counts what one build ran and what it took from the cache, and notes why a job was not cached.

use anyhow::{Error, Result};
use fs_err as fs;
use std::{collections::BTreeSet, fmt, io::Write, path::Path};

const EVENTS: &str = "tally";
const REASONS: &str = "uncached";
const USED: &str = "used";
const MOST_REASONS_SHOWN: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub enum JobKind {
    Compile,
    DeviceLink,
    PureTool,
    Bundle,
}

impl JobKind {
    /// Each job is one byte appended to a file in `folder`, so processes need no lock.
    pub fn count(self, folder: &Path, was_cached: bool) -> Result<()> {
        append(&folder.join(EVENTS), &[self.event(was_cached)])
    }

    fn event(self, was_cached: bool) -> u8 {
        2 * self as u8 + u8::from(was_cached)
    }
}

/// The note is only for the log, so a failure to write it fails no job.
pub fn note_uncached(folder: &Path, reason: &Error) {
    let _ = append(&folder.join(REASONS), format!("{reason}\n").as_bytes());
}

/// Notes that the build has made or taken these entries of the cache with the number `cache`.
pub fn note_used(folder: &Path, cache: usize, entries: &[String]) -> Result<()> {
    let lines = entries.iter().map(|entry| format!("{cache} {entry}\n"));
    append(&folder.join(USED), String::from_iter(lines).as_bytes())
}

/// What `note_used` was given.
pub fn used(folder: &Path) -> BTreeSet<(usize, String)> {
    let text = fs::read_to_string(folder.join(USED)).unwrap_or_default();
    let parse = |line: &str| {
        let (cache, entry) = line.split_once(' ')?;
        Some((cache.parse().ok()?, entry.into()))
    };
    text.lines().filter_map(parse).collect()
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

    /// Whether the build was cheaper than a cold one. Even a cold one repeats a few configure checks.
    pub fn saved_work(&self) -> bool {
        let costly =
            |cached| self.of(JobKind::Compile, cached) + self.of(JobKind::PureTool, cached);
        self.of(JobKind::DeviceLink, true) > 0 || 10 * costly(true) > costly(true) + costly(false)
    }

    fn of(&self, kind: JobKind, was_cached: bool) -> usize {
        memchr::memchr_iter(kind.event(was_cached), &self.events).count()
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for reason in self.reasons.iter().take(MOST_REASONS_SHOWN) {
            writeln!(f, "a job is not cached: {reason}")?;
        }
        let share = |kind| {
            let cached = self.of(kind, true);
            format!("{cached} of {}", cached + self.of(kind, false))
        };
        write!(
            f,
            "from the cache: {} compiles, {} device links, {} bundles, {} runs of pure tools",
            share(JobKind::Compile),
            share(JobKind::DeviceLink),
            share(JobKind::Bundle),
            share(JobKind::PureTool)
        )
    }
}
