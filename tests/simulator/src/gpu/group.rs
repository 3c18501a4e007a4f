//! A work group: its waves, their turns, and their barrier.
//!
//! In each step the waves run in a new order, for turns of very different lengths, and now and then
//! a wave pauses for some steps. So any wave may get far ahead of another that no barrier ties it
//! to.

use super::memory::{GlobalMemory, LateStores, Lds, Memory};
use super::{AddressSpace, Fault, code::Code, isa::Flow, kernel::Kernel, wave::Wave};
use anyhow::{Context, Result};
use std::ops::RangeInclusive;

/// A turn has at most two to the power of one of these instructions.
const TURN_LENGTH_EXPONENTS: RangeInclusive<u32> = 5..=13;
/// A wave that was polling gets a turn that is enough for one more time round its loop.
const POLLING_TURN_LENGTH: u32 = 1000;
const TURNS_PER_PAUSE: u32 = 16;
const PAUSE_STEPS: RangeInclusive<u32> = 1..=6;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Ready,
    Paused { steps: u32 },
    WaitingForStores,
    AtBarrier,
    Ended,
}

pub struct Group {
    pub number: u64,
    waves: Vec<Wave>,
    states: Vec<State>,
    /// The numbers of the waves, in the order of their turns.
    order: Vec<usize>,
    lds: Lds,
    late_stores: Option<LateStores>,
    random: fastrand::Rng,
}

impl Group {
    pub fn new(kernel: &Kernel, number: u64, late_stores: bool, mut random: fastrand::Rng) -> Self {
        let waves = kernel.waves(number);
        Self {
            number,
            states: vec![State::Ready; waves.len()],
            order: (0..waves.len()).collect(),
            lds: Lds::new(kernel.lds_size),
            late_stores: late_stores.then(|| LateStores::new(waves.len(), random.fork())),
            waves,
            random,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.states.iter().all(|&state| state == State::Ended)
    }

    /// Gives each wave a turn, and returns whether any did more than wait.
    pub fn step(
        &mut self,
        code: &mut Code,
        global: &GlobalMemory,
        instructions: &mut u64,
    ) -> Result<bool, Fault> {
        let mut worked = false;
        if let Some(stores) = &mut self.late_stores {
            worked = stores.step(global).map_err(|error| {
                Fault(format!(
                    "a late store of group {} failed: {error:#}",
                    self.number
                ))
            })?;
        }

        self.random.shuffle(&mut self.order);
        for place in 0..self.order.len() {
            let index = self.order[place];
            worked |= self
                .take_turn(index, code, global, instructions)
                .map_err(|error| {
                    let function = function_at(global.space(), self.waves[index].pc);
                    let group = self.number;
                    Fault(format!(
                        "{error:#}\n  in wave {index} of group {group}, at {function}"
                    ))
                })?;
        }

        // A barrier does not wait for waves that have ended.
        let has_arrived = |state: &State| matches!(state, State::AtBarrier | State::Ended);
        if self.states.iter().all(has_arrived) {
            for (wave, state) in self.waves.iter().zip(&mut self.states) {
                if *state == State::AtBarrier {
                    *state = State::Ready;
                    // A polling loop may have a barrier in it.
                    worked |= !wave.polling.is_spinning();
                }
            }
        }
        Ok(worked)
    }

    /// Returns whether the wave did more than wait.
    fn take_turn(
        &mut self,
        index: usize,
        code: &mut Code,
        global: &GlobalMemory,
        instructions: &mut u64,
    ) -> Result<bool> {
        let (wave, state) = (&mut self.waves[index], &mut self.states[index]);
        let was_spinning = wave.polling.is_spinning();
        match *state {
            State::AtBarrier | State::Ended => return Ok(false),
            State::Paused { steps: steps @ 2.. } => {
                *state = State::Paused { steps: steps - 1 };
                return Ok(true);
            }
            State::Ready if !was_spinning && self.random.u32(..TURNS_PER_PAUSE) == 0 => {
                *state = State::Paused {
                    steps: self.random.u32(PAUSE_STEPS),
                };
                return Ok(true);
            }
            _ => {}
        }

        let length = if was_spinning {
            POLLING_TURN_LENGTH
        } else {
            let longest = 1 << self.random.u32(TURN_LENGTH_EXPONENTS);
            self.random.u32(1..=longest)
        };
        let mut memory = Memory {
            global,
            lds: &mut self.lds,
            late_stores: self.late_stores.as_mut(),
        };
        let ending = run(wave, &mut memory, code, length, instructions)?;
        let only_spun = was_spinning && wave.polling.is_spinning();
        *state = match ending {
            Ending::Polled => {
                wave.polling.note_yield();
                State::Ready
            }
            Ending::OutOfTime => {
                if only_spun {
                    wave.polling.note_work();
                }
                State::Ready
            }
            Ending::Stopped(state) => state,
        };
        Ok(!only_spun || !wave.polling.is_spinning() || *state == State::Ended)
    }

    pub fn describe_waves(&self, space: &dyn AddressSpace) -> Vec<String> {
        let describe = |(wave, state): (&Wave, &State)| {
            let activity = match state {
                State::Ended => return "ended".to_owned(),
                State::AtBarrier => "at a barrier",
                State::WaitingForStores => "waiting for its stores",
                _ if wave.polling.is_spinning() => "polling",
                _ => "running",
            };
            format!("{activity} in {}", function_at(space, wave.pc))
        };
        self.waves.iter().zip(&self.states).map(describe).collect()
    }
}

enum Ending {
    Polled,
    OutOfTime,
    Stopped(State),
}

/// Executes at most `length` instructions. After an error, the wave's `pc` is that of the culprit.
fn run(
    wave: &mut Wave,
    memory: &mut Memory,
    code: &mut Code,
    length: u32,
    instructions: &mut u64,
) -> Result<Ending> {
    let mut page = code.page(wave.pc);
    for _ in 0..length {
        let pc = wave.pc;
        if !page.holds(pc) {
            page = code.page(pc);
        }
        let decoded = code.fetch(&page, pc, memory.global)?;
        wave.pc = pc.wrapping_add(decoded.size);
        *instructions += 1;
        match decoded.instruction.execute(wave, memory) {
            Ok(Flow::Continue) => {
                if wave.pc <= pc && wave.polling.yields_at_loop() {
                    return Ok(Ending::Polled);
                }
            }
            Ok(Flow::WaitForStores) => {
                wave.pc = pc;
                return Ok(Ending::Stopped(State::WaitingForStores));
            }
            Ok(Flow::Barrier) => return Ok(Ending::Stopped(State::AtBarrier)),
            Ok(Flow::End) => return Ok(Ending::Stopped(State::Ended)),
            Err(error) => {
                wave.pc = pc;
                return Err(error).with_context(|| format!("`{}` failed", decoded.text));
            }
        }
    }
    Ok(Ending::OutOfTime)
}

fn function_at(space: &dyn AddressSpace, address: u64) -> String {
    space
        .function_at(address)
        .unwrap_or_else(|| format!("{address:#x}"))
}
