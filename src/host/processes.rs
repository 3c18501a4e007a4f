//! The memory that running processes take.

pub struct Process {
    pub name: String,
    /// The memory that the process holds now, without mapped files.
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
    let threads = procfs::process::Process::new(id as i32).and_then(|process| process.tasks());
    let threads = threads.into_iter().flatten().flatten();
    threads
        .flat_map(|thread| thread.children().unwrap_or_default())
        .collect()
}

fn describe(id: u32) -> Option<Process> {
    let status = procfs::process::Process::new(id as i32)
        .ok()?
        .status()
        .ok()?;
    Some(Process {
        name: status.name,
        private_bytes: status.rssanon? << 10,
        peak_bytes: status.vmhwm? << 10,
    })
}
