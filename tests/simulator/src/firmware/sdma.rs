//! The packets of a copy engine, as in ROCR's `sdma_registers.h`.

use super::{Ring, Turn, bus::Bus, signal};
use crate::driver::gpu_clock;
use anyhow::{Result, bail};
use std::sync::atomic::Ordering::SeqCst;

// An operation in the low byte, and its variant in the next.
const PADDING: u16 = 0;
const COPY: u16 = 1;
const STORE: u16 = 5;
const INTERRUPT: u16 = 6;
const POLL: u16 = 8;
const ATOMIC: u16 = 10;
const FILL: u16 = 11;
const TIME_STAMP: u16 = 0x20d;
const FLUSH_CACHES: u16 = 0x111;

const POLL_MEMORY_UNTIL_EQUAL: u32 = 0xb;
const ATOMIC_ADD_64: u32 = 47;
const COUNT_MASK: u32 = 0x3fff_ffff;

/// Takes packets until one must wait.
pub fn turn(bus: &Bus, ring: &Ring) -> Result<Turn> {
    let (read, write) = (bus.u64(ring.read_pointer)?, bus.u64(ring.write_pointer)?);
    let mut outcome = Turn::Idle;
    // The runtime pads the end of the ring, so that no packet wraps around.
    while read.load(SeqCst) < write.load(SeqCst)
        && let Some(words) = execute(bus, ring.address + read.load(SeqCst) % ring.size)?
    {
        read.fetch_add(4 * words, SeqCst);
        outcome = Turn::Worked;
    }
    Ok(outcome)
}

/// Returns the packet's length in words, or None if it must wait.
fn execute(bus: &Bus, address: u64) -> Result<Option<u64>> {
    let header = bus.u32(address)?.load(SeqCst);
    Ok(Some(match header as u16 {
        PADDING => 1 + u64::from(header >> 16 & 0x3fff),
        COPY => {
            let packet = bus.words::<7>(address)?;
            let size = u64::from(packet.0[1] & COUNT_MASK) + 1;
            bus.copy(packet.wide(5), packet.wide(3), size)?;
            7
        }
        FILL => {
            let packet = bus.words::<5>(address)?;
            let size = u64::from(packet.0[4] & COUNT_MASK & !3) + 4;
            bus.fill(packet.wide(1), size, &packet.0[3].to_le_bytes())?;
            5
        }
        STORE => {
            let packet = bus.words::<4>(address)?;
            bus.u32(packet.wide(1))?.store(packet.0[3], SeqCst);
            signal::interrupt(bus, None);
            4
        }
        ATOMIC if header >> 25 == ATOMIC_ADD_64 => {
            let packet = bus.words::<8>(address)?;
            bus.u64(packet.wide(1))?.fetch_add(packet.wide(3), SeqCst);
            signal::interrupt(bus, None);
            8
        }
        INTERRUPT => {
            let packet = bus.words::<2>(address)?;
            signal::interrupt(bus, Some(packet.0[1] & 0xfff_ffff));
            2
        }
        POLL if header >> 28 == POLL_MEMORY_UNTIL_EQUAL => {
            let packet = bus.words::<6>(address)?;
            if bus.u32(packet.wide(1))?.load(SeqCst) & packet.0[4] != packet.0[3] {
                return Ok(None);
            }
            6
        }
        // A poll of a register is how the runtime flushes the host's writes.
        POLL if header >> 31 == 0 => 6,
        TIME_STAMP => {
            bus.u64(bus.words::<3>(address)?.wide(1))?
                .store(gpu_clock(), SeqCst);
            3
        }
        FLUSH_CACHES => 5,
        _ => bail!("an SDMA packet with the header {header:#x} is not simulated"),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_waits_for_its_poll_and_then_signals() {
        let bus = Bus::for_test(&[0x1000, 0x2000]);
        let ring = Ring {
            gpu: 0,
            address: 0x1000,
            size: 4096,
            read_pointer: 0x2000,
            write_pointer: 0x2008,
        };
        let (flag, from, to, counter) = (0x2010, 0x2020, 0x2030, 0x2040);
        let packets = [
            &[0xb000_0008, flag, 0, 1, !0, 0][..],
            &[0],
            &[0x8000_000b, from, 0, 0x0403_0201, 4],
            &[1, 5, 0, from, 0, to, 0],
            &[47 << 25 | 10, counter, 0, !0, !0, 0, 0, 0],
        ]
        .concat();
        bus.put(ring.address, &packets);
        bus.put(ring.write_pointer, &[4 * packets.len() as u32]);
        bus.put(counter.into(), &[3]);
        assert_eq!(turn(&bus, &ring).unwrap(), Turn::Idle);
        bus.put(flag.into(), &[1]);
        assert_eq!(turn(&bus, &ring).unwrap(), Turn::Worked);
        assert_eq!(bus.bytes(to.into(), 7).unwrap(), [1, 2, 3, 4, 1, 2, 0]);
        assert_eq!(bus.u64(counter.into()).unwrap().load(SeqCst), 2);
        assert_eq!(turn(&bus, &ring).unwrap(), Turn::Idle);
    }

    #[test]
    fn an_unknown_packet_is_a_fault() {
        let bus = Bus::for_test(&[0x1000]);
        bus.put(0x1000, &[0x401]);
        assert!(execute(&bus, 0x1000).is_err());
    }
}
