//! HSA signals: counters in memory, by which the host and the queues wait for each other.

use super::bus::Bus;
use crate::driver::gpu_clock;
use anyhow::Result;
use std::sync::atomic::Ordering::SeqCst;

// Offsets in `amd_signal_t`, whose address is the signal's handle.
pub const VALUE: u64 = 8;
const MAILBOX: u64 = 16;
const EVENT: u64 = 24;
const START_TIME: u64 = 32;
const END_TIME: u64 = 40;

/// `hsa_signal_condition_t`
#[derive(Clone, Copy)]
pub enum Condition {
    Equal,
    NotEqual,
    Less,
    NotLess,
}

impl Condition {
    pub fn from_number(number: u32) -> Option<Self> {
        let all = [Self::Equal, Self::NotEqual, Self::Less, Self::NotLess];
        all.get(number as usize).copied()
    }

    pub fn holds(self, value: i64, operand: i64) -> bool {
        match self {
            Self::Equal => value == operand,
            Self::NotEqual => value != operand,
            Self::Less => value < operand,
            Self::NotLess => value >= operand,
        }
    }
}

pub fn value(bus: &Bus, signal: u64) -> Result<i64> {
    Ok(bus.u64(signal + VALUE)?.load(SeqCst) as i64)
}

pub fn add(bus: &Bus, signal: u64, change: i64) -> Result<()> {
    // The host may free the signal as soon as its value changes, so the event is read first.
    let has_event = bus.u64(signal + MAILBOX)?.load(SeqCst) != 0;
    let event = bus.u32(signal + EVENT)?.load(SeqCst);
    bus.u64(signal + VALUE)?.fetch_add(change as u64, SeqCst);
    interrupt(bus, has_event.then_some(event));
    Ok(())
}

/// Marks the end of a packet that began at `start` on the GPU's clock.
pub fn complete(bus: &Bus, signal: u64, start: u64) -> Result<()> {
    bus.u64(signal + START_TIME)?.store(start, SeqCst);
    bus.u64(signal + END_TIME)?
        .store(gpu_clock().max(start + 1), SeqCst);
    add(bus, signal, -1)
}

pub fn interrupt(bus: &Bus, event: Option<u32>) {
    if let Some(event) = event {
        // The kernel, too, drops the interrupt of an event that is gone.
        let _ = bus.driver.events.set(event);
    }
    bus.driver.events.note_signal();
}
