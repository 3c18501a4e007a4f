//! Stores to global memory that have been issued, but have not arrived.
//!
//! A GPU promises that a store has arrived only once its wave has waited for it. A missing fence
//! does harm if the wave first signals, by a barrier or an atomic operation, and another wave then
//! tells a peer that the data is there. So a store arrives within a few steps, or at once when it
//! is waited for, unless its wave signals first. Then it may become slow: it takes long enough for
//! a peer to read the old value, and a wait for it stalls. Code that has its fences is not slowed.
//!
//! A wave's stores arrive in order. The waves of a group share a cache, and so see each other's
//! stores without a wait: a store arrives early if its group touches the same bytes.

use super::{Access, Addresses, GlobalMemory};
use crate::gpu::wave::{MAX_LANES, Register, Wave};
use anyhow::{Result, ensure};
use std::{collections::VecDeque, ops::RangeInclusive};

const USUAL_STEPS: RangeInclusive<u64> = 1..=3;
const SLOW_STEPS: RangeInclusive<u64> = 24..=72;
/// The counters of the hardware have six bits.
const MOST_OUTSTANDING: usize = 63;

pub struct LateStores {
    /// Each wave's stores, from the oldest.
    queues: Vec<VecDeque<Store>>,
    now: u64,
    random: fastrand::Rng,
}

struct Store {
    addresses: Addresses,
    lanes: u64,
    size: usize,
    start: u64,
    last: u64,
    data: [Register; 4],
    /// The wave's count of accesses, with this one.
    number: u64,
    /// The step in which it arrives if nothing hastens it.
    due: u64,
    pace: Pace,
}

#[derive(Clone, Copy, PartialEq)]
enum Pace {
    /// The wave has not signalled since the store.
    Undecided,
    Usual,
    Slow,
}

impl Store {
    fn access(&self) -> Access<'_> {
        let Self {
            lanes,
            size,
            start,
            last,
            ..
        } = *self;
        Access {
            addresses: &self.addresses,
            lanes,
            size,
            start,
            last,
        }
    }
}

impl LateStores {
    pub fn new(wave_count: usize, random: fastrand::Rng) -> Self {
        let queues = (0..wave_count).map(|_| VecDeque::new()).collect();
        Self {
            queues,
            now: 0,
            random,
        }
    }

    /// Delivers the stores that are due, and returns whether any were on their way.
    pub fn step(&mut self, global: &GlobalMemory) -> Result<bool> {
        self.now += 1;
        let mut any = false;
        for queue in &mut self.queues {
            any |= !queue.is_empty();
            let due = queue
                .iter()
                .take_while(|store| store.due <= self.now)
                .count();
            deliver(queue, due, global)?;
        }
        Ok(any)
    }

    pub(super) fn hold(
        &mut self,
        wave: &Wave,
        access: &Access,
        registers: &[Register],
        global: &GlobalMemory,
    ) -> Result<()> {
        let queue = &mut self.queues[wave.index];
        if queue.len() == MOST_OUTSTANDING {
            deliver(queue, 1, global)?;
        }
        let mut data = [[0; MAX_LANES]; 4];
        data[..registers.len()].copy_from_slice(registers);
        queue.push_back(Store {
            addresses: *access.addresses,
            lanes: access.lanes,
            size: access.size,
            start: access.start,
            last: access.last,
            data,
            number: wave.counted_accesses,
            due: self.now + self.random.u64(USUAL_STEPS),
            pace: Pace::Undecided,
        });
        Ok(())
    }

    pub(super) fn note_signal(&mut self, wave: usize) {
        let slow_until = self
            .random
            .bool()
            .then(|| self.now + self.random.u64(SLOW_STEPS));
        for store in self.queues[wave]
            .iter_mut()
            .filter(|store| store.pace == Pace::Undecided)
        {
            (store.pace, store.due) = match slow_until {
                Some(due) => (Pace::Slow, due),
                None => (Pace::Usual, store.due),
            };
        }
    }

    /// Delivers the stores that a wait covers. Returns false if one is slow, and the wave must
    /// stall.
    pub(super) fn wait(
        &mut self,
        wave: &Wave,
        outstanding: u64,
        global: &GlobalMemory,
    ) -> Result<bool> {
        let queue = &mut self.queues[wave.index];
        let is_covered = |store: &&Store| store.number + outstanding <= wave.counted_accesses;
        let covered = queue.iter().take_while(is_covered).count();
        if queue.range(..covered).any(|store| store.pace == Pace::Slow) {
            return Ok(false);
        }
        deliver(queue, covered, global)?;
        Ok(true)
    }

    pub(super) fn deliver_all(&mut self, global: &GlobalMemory) -> Result<()> {
        let mut queues = self.queues.iter_mut();
        queues.try_for_each(|queue| deliver(queue, queue.len(), global))
    }

    /// Delivers the stores that an access of the same group must come after.
    pub(super) fn deliver_overlapping(
        &mut self,
        access: &Access,
        except_wave: Option<usize>,
        global: &GlobalMemory,
    ) -> Result<()> {
        for (wave, queue) in self.queues.iter_mut().enumerate() {
            if except_wave != Some(wave)
                && let Some(last) = queue
                    .iter()
                    .rposition(|store| store.access().overlaps(access))
            {
                deliver(queue, last + 1, global)?;
            }
        }
        Ok(())
    }
}

/// Writes the oldest stores of a queue to memory.
fn deliver(queue: &mut VecDeque<Store>, count: usize, global: &GlobalMemory) -> Result<()> {
    for store in queue.range(..count) {
        let (access, window) = (store.access(), global.window(store.start)?);
        ensure!(
            window.holds(&access),
            "the buffer at {:#x} has been replaced",
            store.start
        );
        window.store(&access, &store.data);
    }
    queue.drain(..count);
    Ok(())
}
