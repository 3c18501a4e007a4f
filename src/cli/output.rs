//! All that goes to standard output. Credentials are hidden here, so that no verb can forget to.

use super::invocation::Invocation;
use crate::{
    diagnostic::{
        Diagnostic, Kind,
        event::{self, Event},
    },
    recipe::{Version, schema::Status},
    text,
};
use anyhow::Result;
use serde::Serialize;
use std::{
    fmt,
    io::{self, BufWriter, ErrorKind, Read, Write},
    path::Path,
};

/// Ends the process with this status. Whatever there was to say has been said.
#[derive(Debug)]
pub struct Exit(pub u8);

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "exit status {}", self.0)
    }
}

impl std::error::Error for Exit {}

pub struct Output {
    pub is_json: bool,
    pub invocation: Invocation,
}

/// What `--json` prints for a failure: the error, beside the fields of the report if there is one.
#[derive(Serialize)]
struct Failed<'a, R> {
    #[serde(flatten)]
    report: &'a R,
    error: Diagnostic,
}

impl Output {
    /// Prints `report` with `--json`, and `text` without.
    pub fn report(&self, report: &impl Serialize, text: &str) -> Result<()> {
        if self.is_json {
            json(report)
        } else {
            bytes(text)
        }
    }

    /// The same for a verb that examines something, and fails if it finds a problem.
    pub fn verdict(
        &self,
        report: &impl Serialize,
        text: &str,
        failure: Option<Diagnostic>,
    ) -> Result<()> {
        let Some(failure) = failure else {
            return self.report(report, text);
        };
        if !self.is_json {
            bytes(text)?;
        }
        Err(self.fail(report, failure).into())
    }

    /// Shows the error that ends the command.
    pub fn error(&self, error: Diagnostic) -> Exit {
        self.fail(&(), error)
    }

    fn fail(&self, report: &impl Serialize, error: Diagnostic) -> Exit {
        let status = if error.kind == Kind::Usage { 2 } else { 1 };
        self.json_error(report, &error);
        event::send(Event::Error(error));
        Exit(status)
    }

    pub fn json_error(&self, report: &impl Serialize, error: &Diagnostic) {
        if !self.is_json {
            return;
        }
        let error = self.invocation.completed(error.clone());
        // The exit status and standard error tell of the failure even if this cannot be printed.
        let _ = json(&Failed { report, error });
    }
}

pub fn bytes(content: impl AsRef<[u8]>) -> Result<()> {
    match str::from_utf8(content.as_ref()) {
        Ok(content) => stream(text::without_passwords(content).as_bytes()),
        Err(_) => stream(content.as_ref()),
    }
}

/// Prints a file as it is.
pub fn stream(mut content: impl Read) -> Result<()> {
    print_with(|stdout| io::copy(&mut content, stdout).map(drop))
}

/// Prints JSON that may be too long to hold. The data must hide its own credentials.
pub fn stream_json(data: &impl Serialize) -> Result<()> {
    print_with(|stdout| {
        serde_json::to_writer_pretty(&mut *stdout, data)?;
        writeln!(stdout)
    })
}

fn print_with(write: impl FnOnce(&mut BufWriter<io::StdoutLock>) -> io::Result<()>) -> Result<()> {
    let mut stdout = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(()),
        // The reader has gone, as `head` does. That is no failure.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(Exit(0).into()),
        Err(error) => {
            // Half a report would spoil the JSON of the error that follows.
            drop(stdout.into_parts());
            Err(error.into())
        }
    }
}

pub fn json(data: &impl Serialize) -> Result<()> {
    bytes(serde_json::to_string_pretty(data)? + "\n")
}

pub fn path_line(path: &Path) -> String {
    format!("{}\n", path.display())
}

/// The status, and what it means.
pub fn explained(status: Status) -> String {
    let meaning = match status {
        Status::Untested => {
            "written from upstream facts, and never built by the project's own checks"
        }
        Status::Built => "the project's own checks build it",
        Status::Simulated => "the project's own checks build it, and run it on simulated GPUs",
    };
    format!("{}: {meaning}", status.name())
}

pub fn untested_note() -> String {
    format!("* {}\n", explained(Status::Untested))
}

/// A version, with the star that `untested_note` explains.
pub fn marked_version(version: &Version, status: Option<Status>) -> String {
    match status {
        Some(Status::Untested) => format!("{version}*"),
        _ => version.to_string(),
    }
}

/// Rows with their columns lined up. A column that is empty throughout takes no room.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let mut widths = [0; N];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }
    let mut text = String::new();
    for row in &rows {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(widths) {
            if width > 0 {
                line += &format!("{cell:width$}  ");
            }
        }
        text += line.trim_end();
        text += "\n";
    }
    text
}
