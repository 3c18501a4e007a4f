//! Watches jobs until all have ended, and explains those that failed.

use super::{
    client::{Client, JobId, Queue, Status},
    failures,
    interrupt::Interrupt,
    jobs::BatchJob,
    nfs,
};
use crate::{
    builder::reporting::tail::{self, Tail},
    diagnostic::{
        self, Hint, Kind,
        event::{self, Task},
    },
    files,
    root::Root,
    store::Store,
    text::listed,
};
use anyhow::{Error, Result, bail};
use std::time::{Duration, Instant};

/// Each `squeue` loads Slurm's controller, so the pauses grow while nothing changes.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Long enough for a controller to restart.
const LONGEST_OUTAGE: Duration = Duration::from_secs(600);

/// Reasons to be pending that pass by themselves.
const USUAL_REASONS: [&str; 4] = ["None", "Dependency", "Priority", "Resources"];

/// What to do about a reason to be pending that lasts until a limit is changed.
fn remedy(reason: &str) -> Option<&'static str> {
    let is_limit_on_job = reason.contains("Max")
        && ["PerJob", "PerNode", "PerLimit"]
            .iter()
            .any(|part| reason.contains(part));
    if is_limit_on_job && reason.contains("Mem") {
        return Some(
            "the job asks for more memory than is allowed; press Ctrl-C, and lower -j or pass --sbatch=--mem=SIZE",
        );
    }
    (is_limit_on_job || ["PartitionConfig", "PartitionTimeLimit"].contains(&reason)).then_some(
        "the partition cannot meet the request; press Ctrl-C, and ask for fewer CPUs or less time",
    )
}

const LOG_LINES: usize = 30;

#[derive(Clone, PartialEq)]
enum Progress {
    /// With Slurm's reason, if it is an unusual one.
    Waiting(Option<String>),
    Running,
    Built,
    Failed,
    /// The job depends on a job that failed.
    Dropped,
}

impl Progress {
    fn is_open(&self) -> bool {
        matches!(self, Self::Waiting(_) | Self::Running)
    }
}

struct Watch<'a> {
    client: &'a Client<'a>,
    root: &'a Root,
    jobs: &'a [BatchJob<'a>],
    ids: &'a [JobId],
    progress: Vec<Progress>,
    /// With `--verbose`, how much of each job's log has been shown.
    tails: Option<Vec<Tail>>,
}

/// Jobs that do not need a failed one go on, so that their place in the queue is not lost.
pub fn all(
    client: &Client,
    root: &Root,
    jobs: &[BatchJob],
    ids: &[JobId],
    interrupt: &Interrupt,
    verbose: bool,
) -> Result<()> {
    let progress = vec![Progress::Waiting(None); ids.len()];
    let mut watch = Watch {
        client,
        root,
        jobs,
        ids,
        progress,
        tails: verbose.then(|| vec![Tail::default(); ids.len()]),
    };
    event::note("Ctrl-C cancels the jobs; if the terminal is lost, run the same command again");
    let task = Task::start("following the jobs");
    let mut pause = SHORTEST_PAUSE;
    let mut outage = None;
    loop {
        interrupt.sleep(pause);
        if interrupt.happened() {
            client.cancel(&watch.ids_of(Progress::is_open))?;
            bail!(
                diagnostic!("interrupted, so the jobs were cancelled")
                    .hint("what they had built is kept")
            );
        }
        pause = LONGEST_PAUSE.min(pause.mul_f32(1.25));
        match client.queue() {
            Ok(queue) => {
                outage = None;
                if watch.update(&queue)? {
                    pause = SHORTEST_PAUSE;
                }
            }
            Err(error) => tolerate_outage(error, &mut outage)?,
        }
        let open = watch.ids_of(Progress::is_open).len();
        if open == 0 {
            return watch.outcome();
        }
        let running = watch
            .ids_of(|progress| *progress == Progress::Running)
            .len();
        let steps = ((ids.len() - open) as u64, ids.len() as u64);
        task.update(
            &format!("{running} running, {} waiting", open - running),
            Some(steps),
        );
    }
}

/// Puts up with a queue that cannot be read, until the outage has lasted too long.
fn tolerate_outage(error: Error, outage: &mut Option<Instant>) -> Result<()> {
    let since = outage.get_or_insert_with(|| {
        event::warn(format!("{}; trying again", diagnostic::brief(&error)));
        Instant::now()
    });
    if since.elapsed() < LONGEST_OUTAGE {
        return Ok(());
    }
    Err(diagnostic!("lost sight of the jobs")
        .hint("they go on; run the same command to reattach")
        .caused_by(error))
}

impl Watch<'_> {
    fn ids_of(&self, wanted: impl Fn(&Progress) -> bool) -> Vec<JobId> {
        let pairs = self.ids.iter().zip(&self.progress);
        pairs
            .filter(|(_, progress)| wanted(progress))
            .map(|(id, _)| *id)
            .collect()
    }

    /// Reports what has changed, and returns whether anything has.
    fn update(&mut self, queue: &Queue) -> Result<bool> {
        nfs::see_other_nodes_work(self.root);
        let mut changed = false;
        let mut dropped = Vec::new();
        for (position, (job, id)) in self.jobs.iter().zip(self.ids).enumerate() {
            if !self.progress[position].is_open() {
                continue;
            }
            let status = queue.get(id);
            let now = self.progress_of(job, status)?;
            if let Some(tails) = &mut self.tails {
                let tag = tail::tag(&job.node.package);
                let of_build = |line: &str| {
                    let is_tagged = line.starts_with(tag.trim_end());
                    is_tagged.then(|| line.to_owned())
                };
                tails[position].show(&job.log, !now.is_open(), of_build);
            }
            if now == self.progress[position] {
                continue;
            }
            match &now {
                Progress::Waiting(None) => {}
                Progress::Waiting(Some(reason)) => {
                    let mut message = diagnostic!("job {id} is waiting: {reason}");
                    message.hints.extend(remedy(reason).map(Hint::from));
                    event::status(message);
                }
                Progress::Running => event::status(format!("job {id} is building {job}")),
                Progress::Built => {
                    event::status(format!("job {id} built {job}"));
                    // The package has its own log, and the job's log only explains failures.
                    let _ = files::remove(&job.log);
                }
                Progress::Failed => event::error(&explain(job, *id, status)),
                Progress::Dropped => dropped.push(*id),
            }
            self.progress[position] = now;
            changed = true;
        }
        // Slurm would cancel these too, but only at its next pass.
        if let Err(error) = self.client.cancel(&dropped) {
            event::warn(diagnostic::brief(&error));
        }
        Ok(changed)
    }

    /// The store says how a job ended, since the queue may have forgotten it.
    fn progress_of(&self, job: &BatchJob, status: Option<&Status>) -> Result<Progress> {
        let is_lost =
            |other: &usize| matches!(self.progress[*other], Progress::Failed | Progress::Dropped);
        let is_stored = || {
            Store::new(self.root)
                .find(job.node.key)
                .map(|r| r.is_some())
        };
        Ok(match status.filter(|status| !status.has_ended()) {
            None if is_stored()? => Progress::Built,
            _ if job.after.iter().any(is_lost) => Progress::Dropped,
            None => Progress::Failed,
            Some(status @ Status { reason, .. }) if status.is_pending() => Progress::Waiting(
                (!USUAL_REASONS.contains(&reason.as_str())).then(|| reason.clone()),
            ),
            Some(_) => Progress::Running,
        })
    }

    fn outcome(&self) -> Result<()> {
        let those = |wanted: Progress| {
            let pairs = self.jobs.iter().zip(&self.progress);
            pairs
                .filter(|(_, now)| **now == wanted)
                .map(|(job, _)| job)
                .collect::<Vec<_>>()
        };
        let failed = those(Progress::Failed);
        if failed.is_empty() {
            return Ok(());
        }
        let dropped = listed(those(Progress::Dropped));
        let mut summary = diagnostic!("not all jobs succeeded")
            .detail(format!("failed: {}", listed(&failed)))
            .detail(format!("cancelled for that: {dropped}"))
            .kind(Kind::BuildFailed)
            .hint("the same command submits only what is still missing");
        for job in failed {
            let failures = failures::read(&job.failures, job.node, &job.log);
            summary.failures.extend(failures);
        }
        Err(summary.into())
    }
}

fn explain(job: &BatchJob, id: JobId, status: Option<&Status>) -> Error {
    let state = status.map(|status| status.state.as_str());
    let ending = state.map_or("left the queue".into(), |state| format!("ended as {state}"));
    let log = std::fs::read(&job.log).ok();
    let mut message =
        diagnostic!("job {id} {ending} without building {job}").kind(Kind::BuildFailed);
    if let Some(bytes) = &log {
        let text = String::from_utf8_lossy(bytes);
        let skipped = text.lines().count().saturating_sub(LOG_LINES);
        for line in text.lines().skip(skipped) {
            message = message.detail(format_args!("| {line}"));
        }
        message = message.detail(format_args!("log: {}", job.log.display()));
    }
    let message = match state {
        Some("TIMEOUT") => message.hint("ask for more time, as with --sbatch=--time=8:00:00"),
        Some("OUT_OF_MEMORY") => message.hint("ask for more memory, as with --sbatch=--mem=64G"),
        Some("FAILED" | "COMPLETED") | None if log.is_none() => {
            message.hint("it wrote no log; the compute nodes must share the root, at the same path")
        }
        _ => message,
    };
    message.into()
}
