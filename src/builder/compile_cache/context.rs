//! What a build tells the launchers, through their environment variables.

use super::{cache::ResultCache, slots::SlotPool, workers::Workers};
use crate::host::Machine;
use anyhow::{Context, Result};
use std::{ffi::OsStr, io, num::NonZeroUsize, path::Path};

pub mod variable {
    /// The folder of the results that this root has made.
    pub const CACHE: &str = "ROCBUILD_COMPILE_CACHE";
    /// The folders of the results that trusted keys have signed, separated by colons.
    pub const SIGNED: &str = "ROCBUILD_SIGNED_RESULTS";
    /// The names of the recipe's pure tools, for the preloaded library.
    pub const PURE_TOOLS: &str = "ROCBUILD_PURE_TOOLS";
    /// The folder of what the launchers share during one build.
    pub const QUEUES: &str = "ROCBUILD_CLANG_QUEUES";
    /// The folder of the launchers, for the preloaded library.
    pub const LAUNCHERS: &str = "ROCBUILD_LAUNCHERS";
    /// The jobs' `LD_PRELOAD`. A launcher moves it here, since rocbuild itself runs on another C
    /// library than the preloaded libraries were built for.
    pub const PRELOAD: &str = "ROCBUILD_PRELOAD";
    /// The library that lists the paths which a job looks at.
    pub const WATCHER: &str = "ROCBUILD_WATCHER";
    /// How many compiles the whole build may run at once, given its memory.
    pub const COMPILES: &str = "ROCBUILD_COMPILES";
    /// How many links the whole build may run at once, given its memory.
    pub const LINKS: &str = "ROCBUILD_LINKS";
    /// How many compiles one driver may run at once.
    pub const PASSES: &str = "ROCBUILD_PASSES";
    /// How many jobs a driver may run without a token. Makefiles give `JOBS` meanings of their own.
    pub const JOBS: &str = "ROCBUILD_GRANTED_JOBS";
    /// The FIFO of tokens for further jobs, if the build shares them.
    pub const JOBSERVER: &str = "ROCBUILD_JOBSERVER";
}

/// Passes on what a job has written to its standard output and to its standard error.
pub type Relay = fn(&[u8], &[u8]) -> io::Result<()>;

pub struct JobContext<'a> {
    /// The first is the root's own, and takes new results.
    pub caches: Vec<ResultCache>,
    pub queues: &'a Path,
    /// All the drivers of the build share these two pools.
    pub compiles: SlotPool<'a>,
    pub links: SlotPool<'a>,
    /// How many compiles one driver may run at once.
    pub passes: usize,
    pub workers: Workers<'a>,
    pub preload: &'a OsStr,
    pub watcher: &'a OsStr,
    pub relay: Relay,
}

impl<'a> JobContext<'a> {
    pub fn of(machine: &'a Machine, relay: Relay) -> Result<Self> {
        let queues = path(machine, variable::QUEUES)?;
        let pool = |kind, variable| {
            count(machine, variable).map(|size| SlotPool {
                folder: queues,
                kind,
                size,
            })
        };
        let signed = machine.variable(variable::SIGNED).into_iter();
        let folders = [path(machine, variable::CACHE)?.to_owned()].into_iter();
        let folders = folders.chain(signed.flat_map(std::env::split_paths));
        Ok(Self {
            caches: folders.map(|folder| ResultCache { folder }).collect(),
            queues,
            relay,
            compiles: pool("compile", variable::COMPILES)?,
            links: pool("link", variable::LINKS)?,
            preload: machine
                .variable(variable::PRELOAD)
                .map_or(OsStr::new(""), OsStr::new),
            watcher: path(machine, variable::WATCHER)?.as_os_str(),
            passes: count(machine, variable::PASSES)?,
            workers: Workers {
                granted: count(machine, variable::JOBS)?,
                jobserver: machine.variable(variable::JOBSERVER).map(Path::new),
            },
        })
    }
}

fn path<'a>(machine: &'a Machine, name: &str) -> Result<&'a Path> {
    let value = machine.variable(name).map(Path::new);
    value.with_context(|| format!("{name} is not set"))
}

fn count(machine: &Machine, name: &str) -> Result<usize> {
    let text = machine.variable(name).and_then(|value| value.to_str());
    let number: Option<NonZeroUsize> = text.and_then(|text| text.parse().ok());
    Ok(number
        .with_context(|| format!("{name} is not a positive number"))?
        .get())
}
