//! What happens while an operation runs. Any module may send an event; the one `Reporter` that the
//! command line installs decides how it looks.

use crate::diagnostic::Diagnostic;
use indicatif::HumanBytes;
use std::{
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

pub enum Event {
    /// Progress as expected, such as a finished package.
    Status(Diagnostic),
    /// Something that the user may not expect.
    Note(Diagnostic),
    Warning(Diagnostic),
    /// A failure that does not end the operation at once.
    Error(Diagnostic),
    /// A line that a build has printed, tagged with its package.
    BuildOutput(String),
    TaskStarted {
        task: TaskId,
        label: String,
        /// Whether its start is worth a line where there are no progress bars.
        announce: bool,
    },
    TaskProgress {
        task: TaskId,
        message: String,
        /// How many steps are done, and of how many.
        steps: Option<(u64, u64)>,
    },
    TaskEnded(TaskId),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TaskId(u64);

pub trait Reporter: Send + Sync {
    fn report(&self, event: Event);
}

static REPORTER: OnceLock<Box<dyn Reporter>> = OnceLock::new();

/// Until this is called, events are dropped. Only the first call counts.
pub fn set_reporter(reporter: impl Reporter + 'static) {
    REPORTER.get_or_init(|| Box::new(reporter));
}

pub fn send(event: Event) {
    if let Some(reporter) = REPORTER.get() {
        reporter.report(event);
    }
}

pub fn status(message: impl Into<Diagnostic>) {
    send(Event::Status(message.into()));
}

pub fn note(message: impl Into<Diagnostic>) {
    send(Event::Note(message.into()));
}

pub fn warn(message: impl Into<Diagnostic>) {
    send(Event::Warning(message.into()));
}

pub fn error(error: &anyhow::Error) {
    send(Event::Error(Diagnostic::of(error)));
}

/// Something slow that is under way. It ends when dropped.
pub struct Task {
    id: TaskId,
    started: Instant,
}

impl Task {
    pub fn start(label: impl Into<String>) -> Self {
        Self::new(label.into(), true)
    }

    /// A task that is not mentioned in a log unless it takes long.
    pub fn silent(label: impl Into<String>) -> Self {
        Self::new(label.into(), false)
    }

    fn new(label: String, announce: bool) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let task = TaskId(NEXT_ID.fetch_add(1, Ordering::Relaxed));
        send(Event::TaskStarted {
            task,
            label,
            announce,
        });
        Self {
            id: task,
            started: Instant::now(),
        }
    }

    /// Says where the task is. `steps` is how many are done, and of how many.
    pub fn update(&self, message: &str, steps: Option<(u64, u64)>) {
        send(Event::TaskProgress {
            task: self.id,
            message: message.to_owned(),
            steps,
        });
    }

    pub fn update_bytes(&self, done: u64, total: Option<u64>) {
        let steps = total.map(|total| (done, total));
        self.update(&HumanBytes(done).to_string(), steps);
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        send(Event::TaskEnded(self.id));
    }
}
