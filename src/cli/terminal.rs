//! All that goes to standard error: bars on a terminal, plain lines elsewhere.

use super::invocation::Invocation;
use crate::{
    diagnostic::{
        Diagnostic,
        event::{Event, Reporter, TaskId},
    },
    text,
};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use std::{
    collections::{HashMap, HashSet},
    io::Write,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

/// How long a task may stay silent when there is no terminal.
const HEARTBEAT: Duration = Duration::from_secs(60);

pub struct Terminal {
    invocation: Invocation,
    bars: MultiProgress,
    tasks: Mutex<HashMap<TaskId, TaskView>>,
    /// A command may plan several times, and should say each thing once.
    notes: Mutex<HashSet<String>>,
}

impl Reporter for Terminal {
    fn report(&self, event: Event) {
        let completed = |diagnostic| self.invocation.completed(diagnostic);
        match event {
            Event::Status(status) => self.print(&completed(status).to_text()),
            Event::Note(note) => {
                let text = format!("note: {}", completed(note).to_text());
                let mut notes = self.notes.lock().unwrap_or_else(PoisonError::into_inner);
                if notes.insert(text.clone()) {
                    self.print(&text);
                }
            }
            Event::Warning(warning) => {
                self.print(&format!("warning: {}", completed(warning).to_text()))
            }
            Event::Error(error) => self.print(&error_text(completed(error))),
            Event::BuildOutput(line) => self.print(&line),
            Event::TaskStarted {
                task,
                label,
                announce,
            } => {
                let view = TaskView::new(&self.bars, label);
                if announce && view.bar.is_hidden() {
                    self.print(&view.label);
                }
                self.tasks().insert(task, view);
            }
            Event::TaskProgress {
                task,
                message,
                steps,
            } => {
                if let Some(view) = self.tasks().get_mut(&task) {
                    if !view.bar.is_hidden() {
                        view.update_bar(message, steps);
                    } else if let Some(line) = view.heartbeat(&message) {
                        self.print(&line);
                    }
                }
            }
            Event::TaskEnded(task) => {
                if let Some(view) = self.tasks().remove(&task) {
                    view.bar.finish_and_clear();
                }
            }
        }
    }
}

impl Terminal {
    pub fn new(invocation: Invocation) -> Self {
        Self {
            invocation,
            bars: MultiProgress::new(),
            tasks: Mutex::default(),
            notes: Mutex::default(),
        }
    }

    fn tasks(&self) -> MutexGuard<'_, HashMap<TaskId, TaskView>> {
        self.tasks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn print(&self, text: &str) {
        let text = text::without_passwords(text);
        self.bars.suspend(|| {
            // Progress that cannot be shown is no reason to stop a build.
            let _ = writeln!(std::io::stderr(), "{text}");
        });
    }
}

/// What failed, its details and causes indented, and then the hints.
fn error_text(error: Diagnostic) -> String {
    let message = format!("error: {}", error.message.replace('\n', "\n  "));
    Diagnostic { message, ..error }.to_text()
}

struct TaskView {
    bar: ProgressBar,
    label: String,
    started: Instant,
    last_line: Instant,
}

impl TaskView {
    fn new(bars: &MultiProgress, label: String) -> Self {
        let bar = bars.add(ProgressBar::new_spinner().with_prefix(label.clone()));
        bar.set_style(style("{spinner} {prefix} {elapsed} {wide_msg}"));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        let started = Instant::now();
        Self {
            bar,
            label,
            started,
            last_line: started,
        }
    }

    fn update_bar(&self, message: String, steps: Option<(u64, u64)>) {
        if let Some((done, total)) = steps {
            if self.bar.length().is_none() {
                let with_bar = style("{spinner} {prefix} [{bar:20}] {elapsed} {wide_msg}");
                self.bar.set_style(with_bar);
            }
            self.bar.set_length(total);
            self.bar.set_position(done);
        }
        self.bar.set_message(message);
    }

    /// The line to print without a terminal, if it is time for one.
    fn heartbeat(&mut self, message: &str) -> Option<String> {
        if self.last_line.elapsed() < HEARTBEAT {
            return None;
        }
        self.last_line = Instant::now();
        let time = text::duration(self.started.elapsed());
        Some(format!("{}: {message} ({time})", self.label))
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template)
        .expect("a valid template")
        .progress_chars("=> ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_silence_gets_one_line_with_the_step_and_the_time() {
        let mut task = TaskView::new(&MultiProgress::new(), "building rccl".into());
        task.started -= HEARTBEAT;
        task.last_line = task.started;
        let line = task.heartbeat("build 7/8, lld, 1 GiB").unwrap();
        assert!(
            line.starts_with("building rccl: build 7/8, lld, 1 GiB (1 min"),
            "{line}"
        );
        assert_eq!(task.heartbeat("the same"), None);
    }
}
