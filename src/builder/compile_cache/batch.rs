//! Runs a driver's queued jobs, each after those whose output it reads.

use super::{cached_job::CachedJob, compile, context::JobContext, job::Job, tally::JobKind};
use anyhow::Result;

pub fn run(context: &JobContext, jobs: &[Job]) -> Result<()> {
    for wave in waves(jobs) {
        let at_most = if wave.iter().any(|job| job.is_compile()) {
            context.passes
        } else {
            context.links.size
        };
        context.workers.run(at_most, &wave, |job| {
            if !job.is_compile() {
                return CachedJob::of_clang(context, job, JobKind::DeviceLink).run();
            }
            // The passes over one source may share a depfile. Under clang the last pass would
            // overwrite it, so only the last pass writes it here.
            let depfile = job.value_of(compile::DEPFILE);
            let mut writers = jobs
                .iter()
                .filter(|other| other.value_of(compile::DEPFILE) == depfile);
            compile::run(context, job, writers.next_back() == Some(job))
        })?;
    }
    Ok(())
}

/// No job reads the output of another in its own wave or a later one.
fn waves(jobs: &[Job]) -> Vec<Vec<&Job>> {
    let mut waves: Vec<Vec<&Job>> = Vec::new();
    for job in jobs {
        let feeds_it = |wave: &Vec<&Job>| wave.iter().any(|other| job.reads_output_of(other));
        let place = waves.iter().rposition(feeds_it).map_or(0, |last| last + 1);
        match waves.get_mut(place) {
            Some(wave) => wave.push(job),
            None => waves.push(vec![job]),
        }
    }
    waves
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_targets_link_waits_for_its_compile_and_compiles_wait_for_nothing() {
        let jobs = [
            "clang -cc1 -o /t/a.o k.hip",
            "lld -o /t/a.out /t/a.o",
            "clang -cc1 -o /t/b.o k.hip",
            "lld -o /t/b.out /t/b.o",
            "clang -cc1 -fembed=/t/a.out -o /t/host.o k.hip",
        ];
        let jobs = jobs.map(|line| Job::from_words(&Vec::from_iter(line.split(' '))).unwrap());
        let [a, link_a, b, link_b, host] = jobs.each_ref();
        assert_eq!(waves(&jobs), [vec![a, b], vec![link_a, link_b], vec![host]]);
    }
}
