//! A package's build log, and the progress that is read from it.

use super::{
    tail::{self, Tail},
    trace::Trace,
};
use crate::{
    builder::{
        sandbox::{Sandbox, standby::Standby},
        steps::{phase::Phase, step::Step},
        unit::Unit,
    },
    diagnostic::event::Task,
    files,
    host::{memory, processes},
    plan::Package,
    recipe::Version,
    root::{Area, Root},
    text,
};
use anyhow::{Error, Result};
use fs_err as fs;
use indicatif::HumanBytes;
use std::{
    fmt,
    io::Write,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    process::ExitStatus,
    time::{Duration, Instant},
};

const REFRESH: Duration = Duration::from_millis(250);

/// What a log is of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Building,
    /// Running changed checks on an output that is in the store.
    Checking,
    /// Building a local checkout.
    Developing,
    /// Preparing the source for a shell.
    Unpacking,
}

impl fmt::Display for Activity {
    /// As in progress lines and the names of log files.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Building => "building",
            Self::Checking => "checking",
            Self::Developing => "developing",
            Self::Unpacking => "unpacking",
        })
    }
}

pub struct Log {
    pub path: PathBuf,
    pub activity: Activity,
    pub current_phase: Phase,
    pub trace: Trace,
    file: fs::File,
    task: Task,
    commands: usize,
    /// With `--verbose`, the tag of the package's lines, and how much of the log has been shown.
    echo: Option<(String, Tail)>,
}

/// A command that ended badly, and where its output starts in the log.
#[derive(Debug)]
pub struct StepFailed {
    pub status: ExitStatus,
    pub offset: u64,
    /// Whether the kernel killed a process of our cgroup for lack of memory meanwhile.
    pub saw_memory_kill: bool,
}

impl fmt::Display for StepFailed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the command ended with {}", self.status)
    }
}

impl std::error::Error for StepFailed {}

/// The log that was last written for a package.
pub fn latest(root: &Root, name: &str, version: Option<&Version>) -> Result<Option<PathBuf>> {
    let mut logs = files::children(&root.area(Area::Logs).join(name))?;
    logs.retain(|path| {
        version.is_none_or(|version| files::name_of(path).starts_with(&format!("{version}-")))
    });
    Ok(logs
        .into_iter()
        .max_by_key(|path| path.metadata().and_then(|data| data.modified()).ok()))
}

impl Log {
    pub fn start(unit: &Unit, activity: Activity, resumed: bool) -> Result<Self> {
        let package = unit.package();
        let name = format!("{}-{}-{activity}.log", package.version, unit.key().short());
        let folder = unit.store.root.area(Area::Logs).join(&package.name);
        let path = folder.join(name);
        if !resumed {
            files::remove(&path)?;
        }
        let mut log = Self::create(path, package, activity)?;
        log.trace.resumed = resumed;
        if unit.setup.verbose {
            let offset = log.file.metadata()?.len();
            log.echo = Some((tail::tag(package), Tail { offset }));
        }
        Ok(log)
    }

    /// A log in a scratch folder, which leaves the package's latest one in place.
    pub fn unsaved(folder: &Path, package: &Package) -> Result<Self> {
        Self::create(folder.join("log"), package, Activity::Unpacking)
    }

    fn create(path: PathBuf, package: &Package, activity: Activity) -> Result<Self> {
        files::create_parent(&path)?;
        let file = fs::OpenOptions::new()
            .read(true)
            .append(true)
            .create(true)
            .open(&path)?;
        let task = Task::start(format!("{activity} {}", package.label()));
        Ok(Self {
            path,
            activity,
            current_phase: Phase::SetUp,
            trace: Trace::default(),
            file,
            task,
            commands: 0,
            echo: None,
        })
    }

    pub fn elapsed(&self) -> Duration {
        self.task.elapsed()
    }

    pub fn has_run_commands(&self) -> bool {
        self.commands > 0
    }

    pub fn phase(&mut self, phase: Phase) -> Result<()> {
        if self.trace.phases.is_empty() || self.current_phase != phase {
            self.current_phase = phase;
            self.trace.phases.push((phase, Instant::now()));
            self.task.update(phase.name(), None);
            self.write(&format!("== {phase} (at {:.0?})", self.elapsed()))?;
        }
        Ok(())
    }

    pub fn write(&mut self, line: &str) -> Result<()> {
        writeln!(self.file, "{}", text::without_passwords(line))?;
        self.echo(true);
        Ok(())
    }

    fn echo(&mut self, has_ended: bool) {
        if let Some((tag, tail)) = &mut self.echo {
            tail.show(&self.path, has_ended, |line| Some(format!("{tag}{line}")));
        }
    }

    pub fn run(&mut self, sandbox: &Sandbox, folder: &Path, step: &Step) -> Result<()> {
        self.run_in_series(sandbox, folder, step, None, None)?;
        Ok(())
    }

    /// Runs `step`, and meanwhile makes the sandbox of `next`. The caller passes that back as
    /// `prepared` when it runs `next`.
    pub fn run_in_series(
        &mut self,
        sandbox: &Sandbox,
        folder: &Path,
        step: &Step,
        prepared: Option<Standby>,
        next: Option<&Step>,
    ) -> Result<Option<Standby>> {
        self.phase(step.phase)?;
        self.write(&format!("$ {step}"))?;
        self.commands += 1;
        let offset = self.file.metadata()?.len();
        let kills = memory::kills();
        let prepare = |step: &Step| {
            let output = self.file.file().try_clone()?;
            Standby::new(sandbox, folder, &step.command, output)
        };
        // A host's limits may leave no room for a second sandbox. Each is then made in its turn.
        let mut own = match prepared.filter(Standby::is_alive) {
            Some(own) => own,
            None => prepare(step)?,
        };
        let handle = own.start();
        let following = next.and_then(|next| prepare(next).ok());
        loop {
            let ended = handle.wait_timeout(REFRESH)?;
            self.echo(ended.is_some());
            match ended {
                Some(output) if output.status.success() => return Ok(following),
                Some(output) => {
                    let saw_memory_kill = memory::kills() != kills;
                    return Err(Error::new(StepFailed {
                        status: output.status,
                        offset,
                        saw_memory_kill,
                    }));
                }
                None => self.show_progress(&processes::tree(handle.pids()))?,
            }
        }
    }

    /// Ninja starts each line with `[done/total]`.
    fn show_progress(&mut self, processes: &[processes::Process]) -> Result<()> {
        let mut tail = [0; 4096];
        let start = self
            .file
            .metadata()?
            .len()
            .saturating_sub(tail.len() as u64);
        let length = self.file.file().read_at(&mut tail, start)?;
        let tail = String::from_utf8_lossy(&tail[..length]);
        let steps = tail
            .lines()
            .rev()
            .take_while(|line| !line.starts_with("$ "))
            .find_map(|line| {
                let (done, total) = line.strip_prefix('[')?.split_once(']')?.0.split_once('/')?;
                Some((done.parse().ok()?, total.parse().ok()?))
            });
        let count = steps
            .map(|(done, total)| format!(" {done}/{total}"))
            .unwrap_or_default();
        let total = HumanBytes(self.trace.sample(processes));
        let largest = processes.iter().max_by_key(|process| process.private_bytes);
        let running = largest.map(|process| format!(", {}, {total}", process.name));
        self.task.update(
            &format!(
                "{}{count}{}",
                self.current_phase,
                running.unwrap_or_default()
            ),
            steps,
        );
        Ok(())
    }
}
