//! The folder through which the launcher and the drivers of all processes speak to each other.

use super::Settings;
use crate::mapping::{Mapping, PAGE, Shared};
use anyhow::Result;
use clap::Parser;
use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, Write},
    os::unix::ffi::OsStrExt,
    path::Path,
    sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering::SeqCst},
};

/// Where the command sees the folder.
pub const MOUNT: &str = "/dev/gpusim";

/// Why the machine was stopped. The number is the launcher's exit status.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    Hang = 120,
    Fault = 121,
}

#[repr(C)]
struct Counters {
    progress: AtomicU64,
    running_kernels: AtomicU32,
    failures: AtomicU32,
    failure: AtomicU8,
}

// SAFETY: every field is an atomic integer.
unsafe impl Shared for Counters {}

pub struct Control {
    pub settings: Settings,
    counters: Mapping,
    report: File,
}

impl Control {
    pub fn create(folder: &Path, settings: &Settings) -> Result<Self> {
        let arguments = settings.to_arguments().join(OsStr::new("\0"));
        fs::write(folder.join("settings"), arguments.as_bytes())?;
        fs::write(folder.join("counters"), [0; PAGE as usize])?;
        fs::write(folder.join("report"), "")?;
        Self::open(folder)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let arguments = fs::read(folder.join("settings"))?;
        let arguments = arguments.split(|byte| *byte == 0).map(OsStr::from_bytes);
        let open = |name| {
            File::options()
                .read(true)
                .append(true)
                .open(folder.join(name))
        };
        Ok(Self {
            settings: Settings::try_parse_from(arguments)?,
            counters: Mapping::new(&open("counters")?, 0, PAGE)?,
            report: open("report")?,
        })
    }

    fn counters(&self) -> &Counters {
        self.counters.view()
    }

    /// A number that changes whenever any process's GPUs do some work.
    pub fn progress(&self) -> u64 {
        self.counters().progress.load(SeqCst)
    }

    pub fn note_progress(&self) {
        self.counters().progress.fetch_add(1, SeqCst);
    }

    /// How many kernels of all processes have neither ended nor been reported.
    pub fn running_kernels(&self) -> &AtomicU32 {
        &self.counters().running_kernels
    }

    pub fn failure(&self) -> Option<Failure> {
        let status = self.counters().failure.load(SeqCst);
        let mut failures = [Failure::Hang, Failure::Fault].into_iter();
        failures.find(|failure| *failure as u8 == status)
    }

    /// Stops the machine. Only the first failure counts, since later ones follow from it.
    pub fn fail(&self, failure: Failure, message: &str) {
        if self.counters().failures.fetch_add(1, SeqCst) == 0 {
            self.report(message);
            self.counters().failure.store(failure as u8, SeqCst);
        }
    }

    /// Adds to what the launcher prints. The command's own stderr may go to a file or nowhere.
    pub fn report(&self, message: &str) {
        let text = format!("gpusim: {}\n", message.trim_end());
        if (&self.report).write_all(text.as_bytes()).is_err() {
            eprint!("{text}");
        }
    }

    pub fn read_report(&self) -> io::Result<String> {
        io::read_to_string(&self.report)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_launcher_sees_the_first_failure_of_any_driver() {
        let folder = tempfile::tempdir().unwrap();
        let launcher = Control::create(folder.path(), &Settings::with("--gpus 5")).unwrap();
        let [first, second] = [(); 2].map(|()| Control::open(folder.path()).unwrap());
        assert_eq!((first.settings.gpus, launcher.failure()), (5, None));
        first.fail(Failure::Fault, "the cause");
        second.fail(Failure::Hang, "its effect");
        second.report("the waves\n");
        assert_eq!(launcher.failure(), Some(Failure::Fault));
        assert_eq!(
            launcher.read_report().unwrap(),
            "gpusim: the cause\ngpusim: the waves\n"
        );
    }
}
