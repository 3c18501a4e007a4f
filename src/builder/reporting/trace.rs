//! What one attempt at a package took, phase by phase.

use crate::{
    builder::steps::phase::Phase, host::processes::Process, plan::package::Usage, root::Scratch,
    store::Signer,
};
use std::{
    collections::BTreeSet,
    path::PathBuf,
    time::{Duration, Instant},
};

/// Of the samples within this time, only the highest is kept.
const RESOLUTION: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Trace {
    /// Each phase, and when it began.
    pub phases: Vec<(Phase, Instant)>,
    /// The private memory of all its processes together.
    pub memory: Vec<(Instant, u64)>,
    /// The largest process that is not a linker.
    pub job_bytes: u64,
    pub link_bytes: u64,
    /// Whether this attempt resumed an earlier one, so that its time is not that of a whole build.
    pub resumed: bool,
    /// Whether much of the work came from the compile cache, and so was not measured.
    pub used_cache: bool,
    /// The folders of signed compile results that the build could take from.
    pub signed_results: Vec<PathBuf>,
    /// Who signed those, or the ones of the attempt that this one resumed.
    pub signers: BTreeSet<Signer>,
    pub out_of_memory: bool,
    /// The soname of a library that the output needs and lacks, if its check failed for that.
    pub missing_library: Option<String>,
    /// What later builds should expect, if this attempt has shown that.
    pub measured: Option<Usage>,
    /// The work folder of a success. Dropping it deletes it, which its dependents need not wait for.
    pub work_folder: Option<Scratch>,
}

impl Trace {
    pub fn largest_process(&self) -> u64 {
        self.job_bytes.max(self.link_bytes)
    }

    pub fn usage(&self, time: Option<Duration>) -> Usage {
        Usage {
            seconds: time.map(|time| time.as_secs_f64()),
            job_bytes: self.job_bytes,
            link_bytes: self.link_bytes,
        }
    }

    /// Returns the memory that the processes hold together.
    pub fn sample(&mut self, processes: &[Process]) -> u64 {
        for process in processes {
            let peak = if process.is_linker() {
                &mut self.link_bytes
            } else {
                &mut self.job_bytes
            };
            *peak = process.peak_bytes.max(*peak);
        }
        let total = processes.iter().map(|process| process.private_bytes).sum();
        match self
            .memory
            .last_mut()
            .filter(|(time, _)| time.elapsed() < RESOLUTION)
        {
            Some((_, highest)) => *highest = (*highest).max(total),
            None => self.memory.push((Instant::now(), total)),
        }
        total
    }
}
