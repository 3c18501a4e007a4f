//! Runs independent packages side by side, within one budget of jobs and of memory.

use crate::builder::{
    Builder, Realized,
    executor::local::pipeline::Made,
    record::timings::{self, Attempt},
    record::trace::Trace,
    sandbox::setup::SandboxSetup,
    schedule::jobserver::{Jobserver, Slots},
    schedule::queue::Queue,
    steps::systems,
    unit::Unit,
    usage,
};
use crate::{
    cache::Caches,
    digest::Digest,
    event::{self, Task},
    plan::Plan,
    store::Store,
    text::listed,
};
use anyhow::{Error, Result, anyhow, ensure};
use indicatif::HumanBytes;
use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    sync::{
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, Sender},
    },
    thread::Scope,
    time::{Duration, Instant},
};

/// How often to look for a token that a running package has let go.
const PATIENCE: Duration = Duration::from_millis(25);

/// What a package counts for when nothing is known of it.
const UNKNOWN_TIME: Duration = Duration::from_secs(10);

/// For each node to work on, the archives of its sources; none if they are still to be fetched.
pub type Work = BTreeMap<usize, Option<Vec<PathBuf>>>;

enum Event<'a> {
    Fetched(usize, Result<Vec<PathBuf>>),
    Ended(Attempt, Result<(Digest, Made)>, Slots<'a>),
}

/// After a failure nothing more is started, but what is running may finish, so that its time is
/// not lost.
pub fn run(builder: &Builder, plan: &Plan, work: Work, realized: Realized) -> Result<Realized> {
    let (store, setup) = (
        Store {
            root: builder.fetcher.root,
        },
        &SandboxSetup::prepare(builder)?,
    );
    let scratch = store.root.scratch()?;
    let jobserver = Jobserver::new(scratch.path(), builder.jobs)?;
    let (mut times, mut ceilings) = (vec![None; plan.nodes.len()], BTreeMap::new());
    let mut timed = 0;
    for index in work.keys().copied() {
        let package = &plan.nodes[index].package;
        let usage = usage::expected(store.root, package);
        let time = usage
            .seconds
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        timed += usize::from(time.is_some());
        times[index] = Some(time.unwrap_or(UNKNOWN_TIME));
        ceilings.insert(
            index,
            usage::fitting(jobserver.jobs, usage.job_bytes, setup.memory.as_ref()),
        );
    }
    let queue = Queue::new(plan, times);
    let mut unfetched: Vec<_> = work
        .keys()
        .copied()
        .filter(|at| work[at].is_none())
        .collect();
    unfetched.sort_by_key(|index| std::cmp::Reverse(queue.path_from(*index, Duration::ZERO)));

    let ((sender, events), stopping) = (mpsc::channel(), &AtomicBool::new(false));
    let mut scheduler = Scheduler {
        plan,
        store,
        setup,
        caches: &builder.caches,
        held: jobserver.all(),
        sender: sender.clone(),
        stopping,
        can_estimate: timed == work.len(),
        total: work.len(),
        work,
        queue,
        ceilings,
        running: BTreeMap::new(),
        realized,
        attempts: Vec::new(),
        failures: Vec::new(),
    };
    std::thread::scope(|threads| {
        let scheduler = &mut scheduler;
        threads.spawn(move || scheduler.run(threads, events));
        for index in unfetched
            .into_iter()
            .take_while(|_| !stopping.load(Ordering::Relaxed))
        {
            let fetch = || builder.fetcher.package(&plan.nodes[index].package);
            let archives = without_panic(fetch);
            stopping.fetch_or(archives.is_err(), Ordering::Relaxed);
            let _ = sender.send(Event::Fetched(index, archives));
        }
    });
    if let Some(path) = &builder.timings {
        timings::write(path, plan, &scheduler.attempts, jobserver.jobs);
    }
    if let Some((_, error)) = scheduler
        .failures
        .iter_mut()
        .find(|(_, error)| error.is_some())
    {
        return Err(error.take().expect("found"));
    }
    let failed = scheduler
        .failures
        .iter()
        .map(|(index, _)| &plan.nodes[*index].package);
    ensure!(
        scheduler.failures.is_empty(),
        "{} failed, as shown above",
        listed(failed)
    );
    Ok(scheduler.realized)
}

/// A thread that died in silence would be waited for for ever.
fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(anyhow!("internal error")))
}

struct Scheduler<'a> {
    plan: &'a Plan,
    store: Store<'a>,
    setup: &'a SandboxSetup<'a>,
    caches: &'a Caches,
    /// Tokens that are kept from builds, so that they fit in memory.
    held: Slots<'a>,
    sender: Sender<Event<'a>>,
    stopping: &'a AtomicBool,
    can_estimate: bool,
    total: usize,
    work: Work,
    queue: Queue,
    /// For each node, how many jobs may run, in all packages together, while it does.
    ceilings: BTreeMap<usize, usize>,
    running: BTreeMap<usize, Instant>,
    realized: Realized,
    attempts: Vec<Attempt>,
    /// With the error, if it has not been shown yet.
    failures: Vec<(usize, Option<Error>)>,
}

impl<'a> Scheduler<'a> {
    fn run<'scope>(&mut self, threads: &'scope Scope<'scope, '_>, events: Receiver<Event<'a>>)
    where
        'a: 'scope,
    {
        let progress = Task::silent("all packages");
        loop {
            if self.running.is_empty() {
                if self.work.is_empty() || !self.failures.is_empty() {
                    return;
                }
                self.held.reclaim_all();
            }
            let is_short_of_tokens = self.start_what_fits(threads);
            self.show(&progress);
            let patience = if is_short_of_tokens {
                PATIENCE
            } else {
                Duration::from_secs(1)
            };
            match events.recv_timeout(patience) {
                Ok(Event::Fetched(index, Ok(archives))) => {
                    self.work.insert(index, Some(archives));
                }
                Ok(Event::Fetched(index, Err(error))) => {
                    if !self.running.is_empty() {
                        let package = &self.plan.nodes[index].package;
                        event::status(format!(
                            "{package} cannot be fetched, so nothing more starts"
                        ));
                    }
                    // The caller may know another origin.
                    self.failures.push((index, Some(error)));
                }
                Ok(Event::Ended(attempt, outcome, slots)) => {
                    let share = slots.count;
                    self.held.join(slots);
                    self.running.remove(&attempt.index);
                    self.conclude(&attempt, share, outcome);
                    self.attempts.push(attempt);
                }
                Err(_) => {}
            }
        }
    }

    fn ceiling(&self) -> usize {
        let ceilings = self.running.keys().map(|index| self.ceilings[index]);
        ceilings.min().unwrap_or(self.held.server.jobs)
    }

    /// Returns whether a package is waiting for a token.
    fn start_what_fits<'scope>(&mut self, threads: &'scope Scope<'scope, '_>) -> bool
    where
        'a: 'scope,
    {
        let jobs = self.held.server.jobs;
        while !self.stopping.load(Ordering::Relaxed)
            && let Some(index) = { self.queue.ready().find(|index| self.work[index].is_some()) }
        {
            let ceiling = self.ceiling().min(self.ceilings[&index]);
            if self.running.len() >= ceiling {
                // No token would let it start, so those that are running may as well use them.
                break;
            }
            let share = match systems::shares_jobs(self.setup, &self.plan.nodes[index].package) {
                true => 1,
                false => (ceiling / (self.running.len() + self.queue.ready().len())).max(1),
            };
            let kept = jobs - ceiling;
            self.held.grow_to(kept + share);
            if self.held.count <= kept {
                return true;
            }
            let slots = self.held.split(share.min(self.held.count - kept));
            self.start(threads, index, slots);
        }
        self.held.shrink_to(jobs - self.ceiling());
        false
    }

    fn start<'scope>(&mut self, threads: &'scope Scope<'scope, '_>, index: usize, slots: Slots<'a>)
    where
        'a: 'scope,
    {
        let Self {
            plan,
            store,
            setup,
            caches,
            ..
        } = *self;
        if self.ceilings[&index] < slots.server.jobs {
            let (package, ceiling) = (&plan.nodes[index].package, self.ceilings[&index]);
            event::note(format!("to fit in memory, {package} builds at -j{ceiling}"));
        }
        let started = Instant::now();
        self.queue.take(index);
        self.running.insert(index, started);
        let archives = self.work[&index].clone().unwrap_or_default();
        let (outputs, sender) = (self.realized.outputs.clone(), self.sender.clone());
        threads.spawn(move || {
            let unit = Unit {
                plan,
                index,
                store,
                setup,
                caches,
                outputs: &outputs,
            };
            let mut trace = Trace::default();
            let outcome = without_panic(|| unit.realize(&archives, &slots, &mut trace));
            let attempt = Attempt {
                index,
                started,
                ended: Instant::now(),
                trace,
            };
            let _ = sender.send(Event::Ended(attempt, outcome, slots));
        });
    }

    fn conclude(&mut self, attempt: &Attempt, share: usize, outcome: Result<(Digest, Made)>) {
        let (index, trace) = (attempt.index, &attempt.trace);
        match outcome {
            Ok((output, made)) => {
                self.realized.outputs[index] = Some(output);
                self.realized
                    .built
                    .extend(Some(index).filter(|_| made == Made::Built));
                self.realized
                    .downloaded
                    .extend(Some(index).filter(|_| made == Made::Downloaded));
                self.work.remove(&index);
                self.queue.finish(index);
            }
            Err(_)
                if trace.out_of_memory && self.ceilings[&index] > 1 && self.failures.is_empty() =>
            {
                let largest = trace.job_bytes.max(trace.link_bytes);
                let had = match systems::shares_jobs(self.setup, &self.plan.nodes[index].package) {
                    true => self.ceilings[&index],
                    false => share,
                };
                let fewer = usage::fitting(had / 2, largest, self.setup.memory.as_ref());
                event::warn(format!(
                    "{} ran out of memory, with a process of at least {}; going on with fewer jobs",
                    self.plan.nodes[index].package,
                    HumanBytes(largest)
                ));
                self.ceilings.insert(index, fewer);
                self.queue.put_back(index);
            }
            Err(error) => {
                self.stopping.store(true, Ordering::Relaxed);
                let is_fetching = self.work.values().any(Option::is_none);
                if self.running.is_empty() && self.failures.is_empty() && !is_fetching {
                    return self.failures.push((index, Some(error)));
                }
                event::error(&error);
                if !self.running.is_empty() {
                    event::status(format!("letting {} more finish first", self.running.len()));
                }
                self.failures.push((index, None));
            }
        }
    }

    fn show(&self, progress: &Task) {
        let done = self.total - self.work.len();
        let running = self
            .running
            .iter()
            .map(|(index, started)| (*index, started.elapsed()));
        let next = self
            .queue
            .ready()
            .take(1)
            .map(|index| (index, Duration::ZERO));
        let left = running
            .chain(next)
            .map(|(index, time)| self.queue.path_from(index, time))
            .max();
        let left = left.filter(|left| self.can_estimate && !left.is_zero());
        let left = left.map(|left| format!(", about {} min left", left.as_secs() / 60 + 1));
        let message = format!("{done} of {} done{}", self.total, left.unwrap_or_default());
        progress.update(&message, Some((done as u64, self.total as u64)));
    }
}
