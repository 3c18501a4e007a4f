//! The thread that stands for the GPUs of one process. It gives each queue a turn, over and over.

mod aql;
mod blit;
mod bus;
mod coherence;
mod kernel;
mod sdma;
pub mod signal;
mod symbols;
mod watchdog;

use crate::{driver::Driver, machine::control::Failure};
use anyhow::{Context, Result};
use bus::Bus;
use kernel::{Kernel, Processors};
use std::{
    panic::{self, AssertUnwindSafe},
    process,
    sync::{
        atomic::{AtomicU32, Ordering::SeqCst},
        mpsc::{self, Receiver, Sender},
    },
    thread,
    time::Duration,
};
use watchdog::Watchdog;

/// While there is nothing to do, the pause between rounds doubles from the one to the other.
const SHORTEST_PAUSE: Duration = Duration::from_micros(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(8);

#[derive(Clone, Copy)]
pub enum QueueKind {
    /// Kernels and barriers.
    Aql,
    /// The copy engines.
    Sdma,
}

/// The ring buffer of a queue, in the GPU's addresses.
pub struct Ring {
    pub gpu: usize,
    pub address: u64,
    pub size: u64,
    pub read_pointer: u64,
    pub write_pointer: u64,
}

struct Queue {
    id: u32,
    kind: QueueKind,
    ring: Ring,
    /// The kernel of the first packet, once it has started.
    kernel: Option<Kernel>,
}

/// What came of a queue's turn.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Turn {
    Worked,
    Idle,
}

enum Message {
    Create(u32, QueueKind, Ring),
    /// The sender is dropped once the queue is gone.
    Destroy(u32, Sender<()>),
    Wake,
}

pub struct Firmware {
    messages: Sender<Message>,
    next_queue: AtomicU32,
}

impl Firmware {
    pub fn start(driver: &'static Driver) -> Self {
        let (messages, inbox) = mpsc::channel();
        let thread = thread::Builder::new().name("gpusim".into());
        let started = thread.spawn(move || Scheduler::new(driver, inbox).run());
        started.expect("cannot start the GPUs' thread");
        let next_queue = AtomicU32::new(0);
        Self {
            messages,
            next_queue,
        }
    }

    pub fn create_queue(&self, kind: QueueKind, ring: Ring) -> u32 {
        let id = self.next_queue.fetch_add(1, SeqCst);
        self.send(Message::Create(id, kind, ring));
        id
    }

    /// Returns when the queue's memory is no longer in use.
    pub fn destroy_queue(&self, id: u32) {
        let (done, wait) = mpsc::channel();
        self.send(Message::Destroy(id, done));
        wait.iter().for_each(drop);
    }

    pub fn wake(&self) {
        self.send(Message::Wake);
    }

    fn send(&self, message: Message) {
        // The thread ends only after a failure, and then the launcher is about to end the process.
        let _ = self.messages.send(message);
    }
}

struct Scheduler {
    driver: &'static Driver,
    inbox: Receiver<Message>,
    queues: Vec<Queue>,
    processors: Processors,
    random: fastrand::Rng,
}

impl Scheduler {
    fn new(driver: &'static Driver, inbox: Receiver<Message>) -> Self {
        Self {
            driver,
            inbox,
            queues: Vec::new(),
            processors: Processors::new(driver),
            random: fastrand::Rng::with_seed(driver.control.settings.seed),
        }
    }

    fn run(mut self) {
        let control = &self.driver.control;
        let process = process::id();
        match panic::catch_unwind(AssertUnwindSafe(|| self.run_until_failure())) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => control.fail(
                Failure::Fault,
                &format!("fault in process {process}: {error:#}"),
            ),
            Err(_) => control.fail(
                Failure::Fault,
                &format!("the simulator panicked in process {process}"),
            ),
        }
        if control.failure() == Some(Failure::Hang) {
            for kernel in self.queues.iter().flat_map(|queue| &queue.kernel) {
                control.report(&format!(
                    "process {process}, {}",
                    self.processors.describe(kernel)
                ));
            }
        }
    }

    fn run_until_failure(&mut self) -> Result<()> {
        let control = &self.driver.control;
        let mut watchdog = Watchdog::new(control.settings.patience);
        let mut pause = Duration::ZERO;
        while control.failure().is_none() {
            self.read_messages(pause);
            if self.round()? == Turn::Worked {
                control.note_progress();
                pause = Duration::ZERO;
                continue;
            }
            pause = (pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            let kernels_wait = self.queues.iter().any(|queue| queue.kernel.is_some());
            if kernels_wait && watchdog.sees_hang(control.progress()) {
                control.fail(
                    Failure::Hang,
                    "hang: kernels are running, and no GPU makes progress",
                );
            }
        }
        Ok(())
    }

    fn read_messages(&mut self, pause: Duration) {
        let first = if pause.is_zero() {
            None
        } else {
            self.inbox.recv_timeout(pause).ok()
        };
        for message in first.into_iter().chain(self.inbox.try_iter()) {
            match message {
                Message::Create(id, kind, ring) => self.queues.push(Queue {
                    id,
                    kind,
                    ring,
                    kernel: None,
                }),
                Message::Destroy(id, _done) => self.queues.retain(|queue| queue.id != id),
                Message::Wake => {}
            }
        }
    }

    fn round(&mut self) -> Result<Turn> {
        let mut outcome = Turn::Idle;
        self.random.shuffle(&mut self.queues);
        for Queue {
            kind, ring, kernel, ..
        } in &mut self.queues
        {
            let bus = Bus::new(self.driver, ring.gpu);
            let turn = match kind {
                QueueKind::Aql => aql::turn(&bus, ring, kernel, &mut self.processors),
                QueueKind::Sdma => sdma::turn(&bus, ring),
            };
            if turn.with_context(|| format!("GPU {}", ring.gpu))? == Turn::Worked {
                outcome = Turn::Worked;
            }
        }
        Ok(outcome)
    }
}
