//! Puts all the jobs in the queue, or none.

use super::{
    client::{Client, JobId, Queue},
    interrupt::Interrupt,
    jobs::BatchJob,
};
use crate::{
    diagnostic::{Diagnose, event},
    files,
};
use anyhow::Result;

/// Returns the jobs' ids. A job that is in the `queue` already is taken over. Ctrl-C stops it
/// early, with fewer ids than jobs.
pub fn all(
    client: &Client,
    jobs: &[BatchJob],
    queue: &Queue,
    interrupt: &Interrupt,
) -> Result<Vec<JobId>> {
    let mut ids = Vec::new();
    let mut new = Vec::new();
    for job in jobs.iter().take_while(|_| !interrupt.happened()) {
        let after: Vec<_> = job.after.iter().map(|position| ids[*position]).collect();
        // If a dependency was just submitted again, a pending job waits for the dependency's old,
        // failed job, and will never start.
        let is_doomed =
            |id: &JobId| queue[id].is_pending() && after.iter().any(|it| new.contains(it));
        let found = find(job, queue);
        if let Some(id) = found.filter(|id| !is_doomed(id)) {
            event::status(format!("reattached to job {id}: {job}"));
            ids.push(id);
            continue;
        }
        match client
            .cancel(found.as_slice())
            .and_then(|()| one(client, job, &after))
        {
            Ok(id) => {
                ids.push(id);
                new.push(id);
            }
            Err(error) => {
                // An sbatch that timed out may have queued its job all the same.
                new.extend(client.queue().ok().and_then(|queue| find(job, &queue)));
                match client.cancel(&new) {
                    Ok(()) if new.is_empty() => {}
                    Ok(()) => event::note("cancelled the jobs that were just submitted"),
                    Err(error) => event::error(&error),
                }
                return Err(error);
            }
        }
    }
    Ok(ids)
}

fn find(job: &BatchJob, queue: &Queue) -> Option<JobId> {
    let found = queue
        .iter()
        .find(|(_, status)| status.name == job.name && status.is_alive());
    found.map(|(id, _)| *id)
}

fn one(client: &Client, job: &BatchJob, after: &[JobId]) -> Result<JobId> {
    files::create_parent(&job.log)?;
    files::remove(&job.failures)?;
    let earlier = job.log.with_extension("old");
    if std::fs::rename(&job.log, &earlier).is_ok() {
        event::note(format!(
            "{job} was tried before; that log is {}",
            earlier.display()
        ));
    }
    let wants = || match client.asks_for_memory() {
        true => format!(", with {}", job.resources),
        false => String::new(),
    };
    let id = client.submit(job, after).or_diagnose(|| {
        diagnostic!("cannot submit the job for {job}{}", wants()).hint(
            "-j sets each job's CPUs, and --sbatch passes on options such as \
             --account=NAME, --partition=NAME, --time=2:00:00 or --mem=8G",
        )
    })?;
    event::status(format!("submitted job {id}: {job}{}", wants()));
    Ok(id)
}
