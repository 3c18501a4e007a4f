//! Ctrl-C as a request, for as long as there are jobs to cancel.

use anyhow::Result;
use signal_hook::{consts::SIGINT, flag};
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

/// While the flag is set, Ctrl-C ends the process as usual.
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn catch() -> Result<Self> {
        let is_set = Arc::new(AtomicBool::new(false));
        flag::register_conditional_default(SIGINT, is_set.clone())?;
        flag::register(SIGINT, is_set.clone())?;
        Ok(Self(is_set))
    }

    pub fn happened(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }

    /// Ctrl-C cuts it short.
    pub fn sleep(&self, time: Duration) {
        let started = Instant::now();
        while !self.happened() && started.elapsed() < time {
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}

impl Drop for Interrupt {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}
