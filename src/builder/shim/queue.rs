//! The calls that one driver has put off. Each comes from its own process, so they wait in files.

use crate::files;
use anyhow::Result;
use fs_err as fs;
use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

pub struct CallQueue {
    folder: PathBuf,
}

impl CallQueue {
    pub fn of_driver(queues: &Path, process_id: u32) -> Self {
        Self {
            folder: queues.join(process_id.to_string()),
        }
    }

    pub fn push(&self, arguments: &[OsString]) -> Result<()> {
        let mut content = Vec::new();
        for argument in arguments {
            content.extend(argument.as_bytes());
            content.push(0);
        }
        fs::create_dir_all(&self.folder)?;
        // The number keeps the order. The random rest is for a driver that makes calls in parallel.
        let position = format!("{:06}-", files::children(&self.folder)?.len());
        let file = tempfile::NamedTempFile::with_prefix_in(position, &self.folder)?;
        fs::write(file.path(), content)?;
        file.keep()?;
        Ok(())
    }

    /// Empties the queue, and returns the arguments of each call, oldest first.
    pub fn take_all(&self) -> Result<Vec<Vec<OsString>>> {
        let mut calls = Vec::new();
        for path in files::children(&self.folder)? {
            let content = fs::read(path)?;
            let pieces = content.split(|byte| *byte == 0);
            let mut arguments: Vec<OsString> = pieces
                .map(|bytes| OsStr::from_bytes(bytes).into())
                .collect();
            // The last NUL ends an argument, and does not start another.
            arguments.pop();
            calls.push(arguments);
        }
        files::remove(&self.folder)?;
        Ok(calls)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_gets_its_own_calls_back_once_in_order_and_unchanged() {
        let queues = tempfile::tempdir().unwrap();
        let queue = |driver| CallQueue::of_driver(queues.path(), driver);
        let odd = OsStr::from_bytes(b"a b\n\xff");
        let mut calls = vec![vec![], vec![odd.to_owned(), "".into()]];
        calls.extend((0..12).map(|number| vec![number.to_string().into()]));
        for call in &calls {
            queue(1).push(call).unwrap();
        }
        assert!(queue(2).take_all().unwrap().is_empty());
        assert_eq!(queue(1).take_all().unwrap(), calls);
        assert!(queue(1).take_all().unwrap().is_empty());
    }
}
