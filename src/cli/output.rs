//! All that goes to standard output.

use super::{Exit, Session};
use anyhow::{Error, Result};
use serde::Serialize;
use std::io::{ErrorKind, Write};

pub fn bytes(content: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout
        .write_all(content.as_ref())
        .and_then(|()| stdout.flush())
    {
        // The reader has gone, as `head` does. That is no failure.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(Error::msg(Exit(0))),
        outcome => Ok(outcome?),
    }
}

pub fn json(data: &impl Serialize) -> Result<()> {
    bytes(serde_json::to_string_pretty(data)? + "\n")
}

/// Prints `data` with `--json`, and `text` without.
pub fn either(session: &Session, data: &impl Serialize, text: impl AsRef<str>) -> Result<()> {
    if session.options.json {
        return json(data);
    }
    bytes(text.as_ref())
}

/// Rows with their columns lined up.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).filter(|(_, width)| *width > 0);
        let cells: String = cells
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}
