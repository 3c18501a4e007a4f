//! The memory that running processes take.

use std::fs::{read_dir, read_to_string};

pub struct Process {
    pub name: String,
    /// What it holds now, without the files that it shares with others.
    pub private_bytes: u64,
    pub peak_bytes: u64,
}

impl Process {
    pub fn is_linker(&self) -> bool {
        matches!(
            self.name.split(['.', '-']).next(),
            Some("ld" | "lld" | "mold" | "lto1")
        )
    }
}

/// These processes and their descendants. Any that ends meanwhile is left out.
pub fn tree(mut waiting: Vec<u32>) -> Vec<Process> {
    let mut found = Vec::new();
    while let Some(id) = waiting.pop() {
        waiting.extend(children(id));
        found.extend(describe(id));
    }
    found
}

pub fn children(id: u32) -> Vec<u32> {
    let Ok(threads) = read_dir(format!("/proc/{id}/task")) else {
        return Vec::new();
    };
    let mut children = Vec::new();
    for thread in threads.flatten() {
        let list = read_to_string(thread.path().join("children")).unwrap_or_default();
        children.extend(
            list.split_whitespace()
                .filter_map(|id| id.parse::<u32>().ok()),
        );
    }
    children
}

fn describe(id: u32) -> Option<Process> {
    let status = read_to_string(format!("/proc/{id}/status")).ok()?;
    Some(Process {
        name: field(&status, "Name:")?.into(),
        private_bytes: kibibytes(&status, "RssAnon:")?,
        peak_bytes: kibibytes(&status, "VmHWM:")?,
    })
}

pub(super) fn field<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    text.lines()
        .find_map(|line| line.strip_prefix(label))?
        .split_whitespace()
        .next()
}

/// The bytes of a line such as `MemTotal: 16 kB`.
pub(super) fn kibibytes(text: &str, label: &str) -> Option<u64> {
    field(text, label)?
        .parse::<u64>()
        .ok()
        .map(|size| size << 10)
}
