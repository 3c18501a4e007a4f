//! Carries out the scheduler's decisions, with a thread for each running package.

use super::pipeline::Made;
use crate::{
    builder::{
        Builder,
        reporting::{
            missing,
            timings::{self, Attempt},
            trace::Trace,
        },
        sandbox::setup::SandboxSetup,
        schedule::{
            forecast,
            jobserver::{Jobserver, Slots},
            queue::{Entry, Queue},
            scheduler::{Ending, Needs, Next, Scheduler, Start, Verdict},
        },
        steps::systems,
        unit::Unit,
        usage,
    },
    cache::Caches,
    diagnostic::{
        BuildFailure, Diagnostic, Kind,
        event::{self, Task},
    },
    digest::key::OutputId,
    plan::{NodeId, NodeMap, Plan},
    recipe::Catalog,
    store::Store,
    text::listed,
};
use anyhow::{Error, Result, anyhow};
use indicatif::HumanBytes;
use std::{
    cmp::Reverse,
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

/// How often to look for a token that a running package has returned.
const TOKEN_POLL: Duration = Duration::from_millis(25);
const PROGRESS_REFRESH: Duration = Duration::from_secs(1);

/// The time assumed for a package that has neither a measurement nor a hint.
const UNKNOWN_TIME: Duration = Duration::from_secs(10);

/// For each node to work on, the archives of its sources; `None` until they are fetched.
pub type Sources = BTreeMap<NodeId, Option<Vec<PathBuf>>>;

/// What became of each node of a plan.
pub struct Realized {
    /// Absent for externals, and for packages that nothing needed.
    pub outputs: NodeMap<Option<OutputId>>,
    /// The nodes that were really built.
    pub built: Vec<NodeId>,
    pub downloaded: Vec<NodeId>,
}

enum Message {
    Fetched(NodeId, Result<Vec<PathBuf>>),
    Ended(Box<Attempt>, Result<(OutputId, Made)>),
}

/// Builds or rechecks each node in `sources`, and adds the results to `realized`.
pub fn all(
    builder: &Builder,
    plan: &Plan,
    sources: Sources,
    realized: Realized,
) -> Result<Realized> {
    let store = builder.store();
    let setup = SandboxSetup::prepare(builder)?;
    if setup.bwrap.is_some() {
        builder.install_jemalloc();
    }
    let scratch = store.root.scratch()?;
    let jobserver = Jobserver::new(scratch.path(), builder.jobs)?;

    let mut needs = BTreeMap::new();
    let mut times = plan.map_nodes(|_| None);
    let mut can_estimate = true;
    let mut unfetched = Vec::new();
    for (&id, archives) in &sources {
        let package = plan.package(id);
        let usage = usage::expected(store.root, package);
        let time = usage
            .seconds
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        can_estimate &= time.is_some();
        times[id] = Some(time.unwrap_or(UNKNOWN_TIME));
        let package_needs = Needs {
            shares_jobs: systems::shares_jobs(&setup, package),
            job_bytes: usage.job_bytes,
            has_sources: archives.is_some(),
        };
        needs.insert(id, package_needs);
        if archives.is_none() {
            unfetched.push(id);
        }
    }
    let queue = queue_of(plan, &times);
    unfetched.sort_by_key(|id| Reverse(queue.path_from(*id, Duration::ZERO)));

    let (sender, messages) = mpsc::channel();
    let stop_fetching = AtomicBool::new(false);
    let mut run = Run {
        plan,
        catalog: builder.catalog.clone(),
        store,
        setup: &setup,
        caches: &builder.caches,
        jobserver: &jobserver,
        sender: sender.clone(),
        stop_fetching: &stop_fetching,
        can_estimate,
        sources,
        running: BTreeMap::new(),
        realized,
        attempts: Vec::new(),
        failed: Vec::new(),
        reported: Vec::new(),
        unreported: None,
    };
    std::thread::scope(|threads| {
        let run = &mut run;
        threads.spawn(move || {
            let memory = run.setup.memory.as_ref();
            let Jobserver { jobs, pipe, .. } = run.jobserver;
            let scheduler = Scheduler::new(queue, needs, *jobs, memory, pipe);
            run.drive(scheduler, threads, messages);
        });
        // The fetcher cannot be shared between threads, so it stays on this one.
        for id in unfetched {
            if stop_fetching.load(Ordering::Relaxed) {
                break;
            }
            let archives = without_panic(|| builder.fetcher.package(plan.package(id)));
            if archives.is_err() {
                stop_fetching.store(true, Ordering::Relaxed);
            }
            // Nobody listens if the run has ended after a failure.
            let _ = sender.send(Message::Fetched(id, archives));
        }
    });
    if let Some(path) = &builder.timings {
        timings::write(path, plan, &run.attempts, jobserver.jobs);
    }
    run.outcome()
}

fn queue_of(plan: &Plan, times: &NodeMap<Option<Duration>>) -> Queue<NodeId> {
    let mut entries = Vec::new();
    for id in plan.ids() {
        let dependencies = plan.nodes[id].dependencies.iter();
        entries.push(Entry {
            id,
            dependencies: dependencies.map(|(other, _)| *other).collect(),
            time: times[id],
        });
    }
    Queue::new(&entries)
}

/// Turns a panic into an error. Otherwise the run would wait for the thread's message for ever.
fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(anyhow!("internal error")))
}

struct Run<'a> {
    plan: &'a Plan,
    catalog: Catalog,
    store: Store<'a>,
    setup: &'a SandboxSetup<'a>,
    caches: &'a Caches,
    jobserver: &'a Jobserver,
    sender: Sender<Message>,
    stop_fetching: &'a AtomicBool,
    /// Whether every package's time is known.
    can_estimate: bool,
    sources: Sources,
    /// When each running package started.
    running: BTreeMap<NodeId, Instant>,
    realized: Realized,
    attempts: Vec<Attempt>,
    failed: Vec<NodeId>,
    /// The failed builds whose errors were sent as events.
    reported: Vec<BuildFailure>,
    /// The first error that was not sent as an event.
    unreported: Option<Error>,
}

impl<'a> Run<'a> {
    fn drive<'scope>(
        &mut self,
        mut scheduler: Scheduler<NodeId>,
        threads: &'scope Scope<'scope, '_>,
        messages: Receiver<Message>,
    ) where
        'a: 'scope,
    {
        let progress = Task::silent("all packages");
        loop {
            let timeout = match scheduler.next_action() {
                Next::Start(start) => {
                    self.start(start, threads);
                    continue;
                }
                Next::WaitForToken => TOKEN_POLL,
                Next::WaitForEvent => PROGRESS_REFRESH,
                Next::Done => return,
            };
            self.show(&scheduler, &progress);
            match messages.recv_timeout(timeout) {
                Ok(Message::Fetched(id, Ok(archives))) => {
                    self.sources.insert(id, Some(archives));
                    scheduler.sources_arrived(id);
                }
                Ok(Message::Fetched(id, Err(error))) => {
                    scheduler.stop();
                    self.fetch_failed(id, error);
                }
                Ok(Message::Ended(attempt, outcome)) => {
                    self.conclude(&mut scheduler, &attempt, outcome);
                    self.attempts.push(*attempt);
                }
                Err(_timeout) => {}
            }
        }
    }

    fn start<'scope>(&mut self, start: Start<NodeId>, threads: &'scope Scope<'scope, '_>)
    where
        'a: 'scope,
    {
        let Start {
            id,
            tokens,
            ceiling,
        } = start;
        let Self {
            plan,
            store,
            setup,
            caches,
            jobserver,
            ..
        } = *self;
        if ceiling < jobserver.jobs {
            let package = plan.package(id);
            event::note(format!("to fit in memory, {package} builds at -j{ceiling}"));
        }
        let started = Instant::now();
        self.running.insert(id, started);
        let archives = self.sources[&id].clone().unwrap_or_default();
        let outputs = self.realized.outputs.clone();
        let sender = self.sender.clone();
        threads.spawn(move || {
            let unit = Unit {
                plan,
                id,
                store,
                setup,
                caches,
                outputs: &outputs,
            };
            let slots = Slots {
                server: jobserver,
                count: tokens,
            };
            let mut trace = Trace::default();
            let outcome = without_panic(|| unit.realize(&archives, &slots, &mut trace));
            let (measured, work_folder) = (trace.measured.take(), trace.work_folder.take());
            let attempt = Attempt {
                id,
                started,
                ended: Instant::now(),
                trace,
            };
            let has_succeeded = outcome.is_ok();
            let _ = sender.send(Message::Ended(Box::new(attempt), outcome));
            // The next package starts meanwhile. A history only explains later builds, and a
            // measurement only improves their schedule, so a failure to keep either is no error.
            if has_succeeded {
                let _ = forecast::remember(plan, id, store);
            }
            if let Some(measured) = measured {
                let _ = usage::learn(store.root, plan.package(id), measured);
            }
            drop(work_folder);
        });
    }

    /// The error is returned as it is, so that the caller can tell when to try another origin.
    fn fetch_failed(&mut self, id: NodeId, error: Error) {
        if !self.running.is_empty() {
            let package = self.plan.package(id);
            event::status(format!(
                "{package} cannot be fetched, so nothing more starts"
            ));
        }
        self.failed.push(id);
        self.unreported.get_or_insert(error);
    }

    fn conclude(
        &mut self,
        scheduler: &mut Scheduler<NodeId>,
        attempt: &Attempt,
        outcome: Result<(OutputId, Made)>,
    ) {
        let id = attempt.id;
        self.running.remove(&id);
        let error = match outcome {
            Ok((output, made)) => {
                scheduler.ended(id, Ending::Succeeded);
                self.realized.outputs[id] = Some(output);
                match made {
                    Made::Built => self.realized.built.push(id),
                    Made::Downloaded => self.realized.downloaded.push(id),
                    Made::Kept => {}
                }
                return;
            }
            Err(error) => error,
        };
        let largest_process = attempt.trace.largest_process();
        let ending = if attempt.trace.out_of_memory {
            Ending::OutOfMemory { largest_process }
        } else {
            Ending::Failed
        };
        if scheduler.ended(id, ending) == Verdict::Retry {
            event::warn(format!(
                "{} ran out of memory, with a process of at least {}; going on with fewer jobs",
                self.plan.package(id),
                HumanBytes(largest_process)
            ));
            return;
        }
        let error = missing::name_suppliers(error, &attempt.trace, &self.catalog, self.plan, id);
        self.stop_fetching.store(true, Ordering::Relaxed);
        if self.running.is_empty() && self.failed.is_empty() && !scheduler.awaits_sources() {
            self.unreported = Some(error);
        } else {
            // The run may go on for long, so the user should not have to wait for the error.
            event::error(&error);
            self.reported.extend(Diagnostic::of(&error).failures);
            if !self.running.is_empty() {
                event::status(format!("letting {} more finish first", self.running.len()));
            }
        }
        self.failed.push(id);
    }

    fn show(&self, scheduler: &Scheduler<NodeId>, progress: &Task) {
        let total = self.sources.len();
        let done = total - scheduler.unfinished();
        let mut message = format!("{done} of {total} done");
        let left = self.time_left(scheduler.queue());
        if self.can_estimate && !left.is_zero() {
            message += &format!(", about {} min left", left.as_secs() / 60 + 1);
        }
        progress.update(&message, Some((done as u64, total as u64)));
    }

    fn time_left(&self, queue: &Queue<NodeId>) -> Duration {
        let mut left = Duration::ZERO;
        if let Some(next) = queue.ready().next() {
            left = queue.path_from(next, Duration::ZERO);
        }
        for (id, started) in &self.running {
            left = left.max(queue.path_from(*id, started.elapsed()));
        }
        left
    }

    fn outcome(self) -> Result<Realized> {
        let failed = self.failed.iter().map(|id| self.plan.package(*id));
        let mut summary = match self.unreported {
            None if self.failed.is_empty() => return Ok(self.realized),
            None => {
                diagnostic!("{} failed, as shown above", listed(failed)).kind(Kind::BuildFailed)
            }
            Some(error) => Diagnostic::of(&error),
        };
        summary.failures.extend(self.reported);
        Err(summary.into())
    }
}
