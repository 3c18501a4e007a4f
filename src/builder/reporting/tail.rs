//! Follows a log that another process is writing, for `--verbose`.

use crate::{
    diagnostic::event::{self, Event},
    plan::Package,
};
use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::Path,
};

/// A progress meter may write one line without end, so a longer line than this is cut into pieces.
const LONGEST_LINE: u64 = 1 << 16;

/// What each line of a package's output starts with on standard error.
pub fn tag(package: &Package) -> String {
    format!("{}> ", package.name)
}

#[derive(Clone, Default)]
pub struct Tail {
    /// How many bytes of the log have been shown.
    pub offset: u64,
}

impl Tail {
    /// Shows each new line of the log as `edit` returns it. A line that lacks its newline is kept
    /// for the next call, unless the writer `has_ended`.
    pub fn show(&mut self, log: &Path, has_ended: bool, edit: impl Fn(&str) -> Option<String>) {
        // The log may not exist yet, and output that cannot be shown is no reason to stop a build.
        let _ = self.read(log, has_ended, |line| {
            if let Some(line) = edit(line) {
                event::send(Event::BuildOutput(line));
            }
        });
    }

    fn read(&mut self, log: &Path, has_ended: bool, mut each: impl FnMut(&str)) -> io::Result<()> {
        // NFS shows another machine's writes only when a file is opened anew.
        let mut file = File::open(log)?;
        let unread = file.metadata()?.len().saturating_sub(self.offset);
        file.seek(SeekFrom::Start(self.offset))?;
        let mut input = BufReader::new(file.take(unread));
        loop {
            let mut bytes = Vec::new();
            let mut piece = input.by_ref().take(LONGEST_LINE);
            let length = piece.read_until(b'\n', &mut bytes)? as u64;
            let is_complete = has_ended || length == LONGEST_LINE || bytes.ends_with(b"\n");
            if length == 0 || !is_complete {
                return Ok(());
            }
            self.offset += length;
            // A carriage return would write over the tag, so only the text after the last is kept.
            let text = String::from_utf8_lossy(&bytes);
            each(text.trim_end().rsplit('\r').next().unwrap_or_default());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    #[test]
    fn each_line_is_read_once_and_whole() {
        let mut log = tempfile::NamedTempFile::new().unwrap();
        let mut tail = Tail::default();
        let mut after = |bytes: &[u8], has_ended| {
            log.write_all(bytes).unwrap();
            let mut lines = Vec::new();
            let keep = |line: &str| lines.push(line.to_owned());
            tail.read(log.path(), has_ended, keep).unwrap();
            lines
        };
        assert_eq!(after(b"one\r\ntw", false), ["one"]);
        assert_eq!(after(b"o\n1%\r99%\n\xff", false), ["two", "99%"]);
        assert_eq!(after(b"", true), ["\u{fffd}"]);
        let endless = vec![b'.'; LONGEST_LINE as usize + 1];
        assert_eq!(after(&endless, false).len(), 1);
        assert_eq!(after(b"\n", false), ["."]);
    }
}
