//! All that goes to standard error: bars on a terminal, plain lines elsewhere.

use indicatif::{HumanBytes, MultiProgress, ProgressBar, ProgressStyle};
use regex::Regex;
use std::{
    borrow::Cow,
    cell::Cell,
    fmt::Display,
    io::Write,
    sync::LazyLock,
    time::{Duration, Instant},
};

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// How long a task may stay silent when there is no terminal.
const HEARTBEAT: Duration = Duration::from_secs(60);

pub fn line(text: impl Display) {
    let text = text.to_string();
    // Progress that cannot be shown is no reason to stop a build.
    BARS.suspend(|| drop(writeln!(std::io::stderr(), "{}", without_passwords(&text))));
}

pub fn note(text: impl Display) {
    line(format_args!("note: {text}"));
}

pub fn warn(text: impl Display) {
    line(format_args!("warning: {text}"));
}

/// Prints what failed, then its causes, then every `hint:` line among them.
pub fn error(error: &anyhow::Error) {
    let (mut lines, mut hints) = (Vec::new(), Vec::new());
    for (depth, cause) in error.chain().enumerate() {
        for (index, text) in cause.to_string().lines().enumerate() {
            match (depth, index) {
                _ if text.starts_with("hint: ") => hints.push(text.to_owned()),
                (0, 0) => lines.push(format!("error: {text}")),
                (_, 0) => lines.push(format!("  cause: {text}")),
                _ => lines.push(format!("  {text}")),
            }
        }
    }
    lines.append(&mut hints);
    line(lines.join("\n"));
}

/// An error and its causes on one line, without hints.
pub fn brief(error: &anyhow::Error) -> String {
    let cause = |cause: &(dyn std::error::Error + 'static)| {
        let text = cause.to_string();
        let lines = text.lines().filter(|line| !line.starts_with("hint: ")).map(str::trim);
        lines.collect::<Vec<_>>().join(", ")
    };
    error.chain().map(cause).collect::<Vec<_>>().join(": ")
}

/// Hides the credentials of every URL in `text`: before its host, and in its query.
pub fn without_passwords(text: &str) -> Cow<'_, str> {
    static CREDENTIALS: LazyLock<Regex> = LazyLock::new(|| {
        // A password may hold a slash; a port is all digits.
        let user = r"(://)(?:[^/\s:]+:[0-9]*[^0-9/\s]\S*|[^/\s]*)(@)";
        let query = r"([?&][a-z_-]*(?:token|sig|signature|key|secret|password|credential)=)[^&\s]+";
        Regex::new(&format!("(?i){user}|{query}")).expect("valid")
    });
    if !text.contains(['@', '?']) {
        return text.into();
    }
    CREDENTIALS.replace_all(text, "$1$3***$2")
}

pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        0..60 => format!("{:.1} s", time.as_secs_f32()),
        seconds => format!("{} min {:02} s", seconds / 60, seconds % 60),
    }
}

/// Something slow that is under way.
pub struct Task {
    bar: ProgressBar,
    label: String,
    started: Instant,
    last_line: Cell<Instant>,
}

impl Task {
    pub fn start(label: impl Into<String>) -> Self {
        let task = Self::silent(label);
        if task.bar.is_hidden() {
            line(&task.label);
        }
        task
    }

    /// Without a terminal, it is first heard of when it has taken long.
    pub fn silent(label: impl Into<String>) -> Self {
        let label = label.into();
        let bar = BARS.add(ProgressBar::new_spinner().with_prefix(label.clone()));
        bar.set_style(style("{spinner} {prefix} {elapsed} {wide_msg}"));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        let started = Instant::now();
        Self { bar, label, started, last_line: Cell::new(started) }
    }

    /// Says where the task is; `steps` is how many are done, and of how many.
    pub fn update(&self, message: &str, steps: Option<(u64, u64)>) {
        if self.bar.is_hidden() {
            self.heartbeat(message).into_iter().for_each(line);
            return;
        }
        if let Some((done, total)) = steps {
            if self.bar.length().is_none() {
                self.bar.set_style(style("{spinner} {prefix} [{bar:20}] {elapsed} {wide_msg}"));
            }
            self.bar.set_length(total);
            self.bar.set_position(done);
        }
        self.bar.set_message(message.to_owned());
    }

    /// The line to print without a terminal, if it is time for one.
    fn heartbeat(&self, message: &str) -> Option<String> {
        (self.last_line.get().elapsed() >= HEARTBEAT).then(|| {
            self.last_line.set(Instant::now());
            format!("{}: {message} ({})", self.label, duration(self.elapsed()))
        })
    }

    pub fn update_bytes(&self, done: u64, total: Option<u64>) {
        self.update(&HumanBytes(done).to_string(), total.map(|total| (done, total)));
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("valid").progress_chars("=> ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_silence_gets_one_line_with_the_step_and_the_time() {
        let mut task = Task::silent("building rccl");
        task.started -= HEARTBEAT;
        task.last_line.set(task.started);
        let line = task.heartbeat("build 7/8, lld, 1 GiB").unwrap();
        assert!(line.starts_with("building rccl: build 7/8, lld, 1 GiB (1 min"), "{line}");
        assert_eq!(task.heartbeat("the same"), None);
    }
}
