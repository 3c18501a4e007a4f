//! The packets of a compute queue. Each ends before the next begins.

use super::{
    Ring, Turn, blit,
    bus::{Bus, Words},
    kernel::{Kernel, Processors},
    signal::{self, Condition},
};
use crate::{driver::gpu_clock, gpu::Progress};
use anyhow::{Context, Result, bail};
use std::sync::atomic::Ordering::SeqCst;

const PACKET_SIZE: u64 = 64;
type Packet = Words<16>;

const VENDOR: u8 = 0;
const INVALID: u8 = 1;
const DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;
const VENDOR_COMMANDS: u8 = 1;
const VENDOR_BARRIER_VALUE: u8 = 2;

// Where the fields of a packet begin, in words.
const GRID_WIDTH: usize = 3;
const SCRATCH_BYTES: usize = 6;
const DESCRIPTOR: usize = 8;
const ARGUMENTS: usize = 10;
const DEPENDENCIES: [usize; 5] = [2, 4, 6, 8, 10];
const COMPLETION: usize = 14;

// Offsets in `amd_queue_t`.
const QUEUE_READ_POINTER: u64 = 128;
const QUEUE_SCRATCH_BYTES: u64 = 176;
const QUEUE_INACTIVE_SIGNAL: u64 = 192;

/// Takes the first packet, or lets its kernel run for a while.
pub fn turn(
    bus: &Bus,
    ring: &Ring,
    running: &mut Option<Kernel>,
    processors: &mut Processors,
) -> Result<Turn> {
    let read_pointer = bus.u64(ring.read_pointer)?;
    let index = read_pointer.load(SeqCst);
    if index >= bus.u64(ring.write_pointer)?.load(SeqCst) {
        return Ok(Turn::Idle);
    }
    let address = ring.address + index * PACKET_SIZE % ring.size;
    // The header is read first, and the host writes it last.
    let packet: Packet = bus.words(address)?;
    let start = running
        .as_ref()
        .map_or_else(gpu_clock, |kernel| kernel.start_time);
    if let Some(kernel) = running {
        match processors.step(bus, kernel)? {
            Progress::Worked => return Ok(Turn::Worked),
            Progress::Waiting => return Ok(Turn::Idle),
            Progress::Done => *running = None,
        }
    } else if packet.0[0] as u8 == DISPATCH {
        let queue = ring.read_pointer - QUEUE_READ_POINTER;
        if !has_scratch(bus, queue, packet.0[SCRATCH_BYTES])? {
            return Ok(Turn::Idle);
        }
        let name = processors.kernel_name(bus, packet.wide(DESCRIPTOR))?;
        if !blit::run(
            bus,
            name.as_deref(),
            packet.wide(ARGUMENTS),
            packet.0[GRID_WIDTH],
        )? {
            *running = Some(processors.start(bus, &name.unwrap_or_default(), address, queue)?);
            return Ok(Turn::Worked);
        }
    } else if !may_pass(bus, &packet)? {
        return Ok(Turn::Idle);
    }
    bus.u32(address)?.store(INVALID.into(), SeqCst);
    read_pointer.fetch_add(1, SeqCst);
    match packet.wide(COMPLETION) {
        0 => {}
        completion => signal::complete(bus, completion, start)?,
    }
    Ok(Turn::Worked)
}

/// Whether a packet that is no kernel has nothing left to wait for.
fn may_pass(bus: &Bus, packet: &Packet) -> Result<bool> {
    let [kind, _, vendor_kind, _] = packet.0[0].to_le_bytes();
    Ok(match (kind, vendor_kind) {
        (INVALID, _) => false,
        (BARRIER_AND | BARRIER_OR, _) => {
            let signals = DEPENDENCIES.iter().map(|word| packet.wide(*word));
            let values = signals
                .filter(|signal| *signal != 0)
                .map(|signal| signal::value(bus, signal));
            let values = values.collect::<Result<Vec<_>>>()?;
            match kind {
                BARRIER_AND => values.iter().all(|value| *value == 0),
                _ => values.contains(&0),
            }
        }
        (VENDOR, VENDOR_BARRIER_VALUE) => {
            let [signal, operand, mask] = [2, 4, 6].map(|word| packet.wide(word));
            let condition = Condition::from_number(packet.0[8])
                .context("a barrier has an unknown condition")?;
            signal == 0
                || condition.holds(signal::value(bus, signal)? & mask as i64, operand as i64)
        }
        // The runtime sends these to flush caches, and there are none.
        (VENDOR, VENDOR_COMMANDS) => true,
        _ => bail!(
            "an AQL packet with the header {:#x} is not simulated",
            packet.0[0]
        ),
    })
}

/// As real firmware does, asks the runtime for more scratch memory and stalls until it is there.
fn has_scratch(bus: &Bus, queue: u64, bytes_per_lane: u32) -> Result<bool> {
    if bytes_per_lane == 0 {
        return Ok(true);
    }
    let inactive = bus.u64(queue + QUEUE_INACTIVE_SIGNAL)?.load(SeqCst);
    if signal::value(bus, inactive)? != 0 {
        return Ok(false);
    }
    let is_enough = bytes_per_lane <= bus.u32(queue + QUEUE_SCRATCH_BYTES)?.load(SeqCst);
    if !is_enough {
        signal::add(bus, inactive, 1)?;
    }
    Ok(is_enough)
}

#[cfg(test)]
mod tests {
    use super::*;

    const RING: Ring = Ring {
        gpu: 0,
        address: 0x1000,
        size: 4096,
        read_pointer: 0x2080,
        write_pointer: 0x2038,
    };
    const NEEDED: u64 = 0x3000;
    const DONE: u64 = 0x3040;

    /// A queue with one packet, and two signals that are 1.
    fn queue_with(packet: &[u32]) -> Bus {
        let bus = Bus::for_test(&[0x1000, 0x2000, 0x3000]);
        bus.put(RING.address, packet);
        bus.put(RING.address + 4 * COMPLETION as u64, &[DONE as u32]);
        for address in [
            RING.write_pointer,
            NEEDED + signal::VALUE,
            DONE + signal::VALUE,
        ] {
            bus.put(address, &[1]);
        }
        bus
    }

    fn take_turn(bus: &Bus) -> Result<Turn> {
        turn(bus, &RING, &mut None, &mut Processors::new(bus.driver))
    }

    #[test]
    fn each_kind_of_barrier_waits_for_its_signal() {
        let by_value = u32::from(VENDOR_BARRIER_VALUE) << 16;
        for header in [BARRIER_AND.into(), BARRIER_OR.into(), by_value] {
            let mask = if header == by_value { 0xff } else { 0 };
            let bus = queue_with(&[header, 0, NEEDED as u32, 0, 0, 0, mask]);
            assert_eq!(take_turn(&bus).unwrap(), Turn::Idle);
            assert_eq!(signal::value(&bus, DONE).unwrap(), 1);
            signal::add(&bus, NEEDED, -1).unwrap();
            assert_eq!(take_turn(&bus).unwrap(), Turn::Worked);
            assert_eq!(signal::value(&bus, DONE).unwrap(), 0);
            assert_eq!(take_turn(&bus).unwrap(), Turn::Idle);
        }
    }

    #[test]
    fn a_packet_that_is_not_written_yet_waits_and_an_unknown_one_fails() {
        assert_eq!(
            take_turn(&queue_with(&[INVALID.into()])).unwrap(),
            Turn::Idle
        );
        assert!(take_turn(&queue_with(&[4])).is_err());
    }

    #[test]
    fn scratch_is_asked_for_once_and_awaited() {
        let (bus, queue, inactive) = (queue_with(&[]), 0x2000, 0x3080);
        bus.put(queue + QUEUE_INACTIVE_SIGNAL, &[inactive as u32]);
        for _ in 0..2 {
            assert!(!has_scratch(&bus, queue, 200).unwrap());
            assert_eq!(signal::value(&bus, inactive).unwrap(), 1);
        }
        bus.put(queue + QUEUE_SCRATCH_BYTES, &[208]);
        signal::add(&bus, inactive, -1).unwrap();
        assert!(has_scratch(&bus, queue, 200).unwrap());
    }
}
