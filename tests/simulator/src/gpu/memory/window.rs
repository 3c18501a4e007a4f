//! Moves values between registers and the host's memory, which other processes may share.
//!
//! RCCL's LL protocol needs an aligned access of 8 or 16 bytes not to tear, so each is one host
//! access. LL128 also needs a flag at the end of a line to vouch for the lanes before it. So stores
//! go from the first lane to the last, and loads from the last to the first; x86 keeps both orders.

use super::access::{Access, leading_lanes};
use crate::gpu::wave::{Lanes, MAX_LANES, Register, join, merge, split};
use anyhow::{Result, ensure};
use std::arch::x86_64::__m128i;
use std::mem::transmute;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

/// A range of flat addresses that is mapped in this process.
#[derive(Clone, Copy)]
pub struct Window {
    start: u64,
    size: u64,
    host: *mut u8,
}

pub struct OldValue {
    pub value: u64,
    pub was_replaced: bool,
}

/// Calls a method with the size of an access as a constant, so that its loop has no branch on it.
macro_rules! with_size {
    ($window:ident.$method:ident($access:ident, $registers:ident)) => {
        match $access.size {
            1 => $window.$method::<1>($access, $registers),
            2 => $window.$method::<2>($access, $registers),
            4 => $window.$method::<4>($access, $registers),
            8 => $window.$method::<8>($access, $registers),
            12 => $window.$method::<12>($access, $registers),
            16 => $window.$method::<16>($access, $registers),
            size => unreachable!("no instruction moves {size} bytes"),
        }
    };
}

impl Window {
    pub(super) fn new(start: u64, size: u64, host: *mut u8) -> Self {
        Self { start, size, host }
    }

    pub fn holds(&self, access: &Access) -> bool {
        access.start >= self.start && access.end() - self.start <= self.size
    }

    #[inline]
    fn host(&self, address: u64) -> *mut u8 {
        self.host
            .wrapping_add(address.wrapping_sub(self.start) as usize)
    }

    pub fn load(&self, access: &Access, registers: &mut [Register]) {
        assert!(self.holds(access));
        with_size!(self.load_sized(access, registers));
    }

    pub fn store(&self, access: &Access, registers: &[Register]) {
        assert!(self.holds(access));
        with_size!(self.store_sized(access, registers));
    }

    fn load_sized<const SIZE: usize>(&self, access: &Access, registers: &mut [Register]) {
        let registers = &mut registers[..SIZE.div_ceil(4)];
        // SAFETY: the window holds the addresses of all active lanes.
        let read = |address| unsafe { read::<SIZE>(self.host(address)) };
        if access.is_uniform() && !access.lanes.is_power_of_two() {
            for (register, word) in registers.iter_mut().zip(read(access.start)) {
                merge(register, &[word; MAX_LANES], access.lanes);
            }
            return;
        }
        let load_lane = |lane: usize| {
            for (register, word) in registers.iter_mut().zip(read(access.addresses[lane])) {
                register[lane] = word;
            }
        };
        match leading_lanes(access.lanes) {
            Some(count) => (0..count).rev().for_each(load_lane),
            None => Lanes(access.lanes.reverse_bits())
                .map(|mirrored| MAX_LANES - 1 - mirrored)
                .for_each(load_lane),
        }
    }

    fn store_sized<const SIZE: usize>(&self, access: &Access, registers: &[Register]) {
        let registers = &registers[..SIZE.div_ceil(4)];
        for lane in Lanes(access.lanes) {
            let mut words = [0; 4];
            for (word, register) in words.iter_mut().zip(registers) {
                *word = register[lane];
            }
            // SAFETY: the window holds the addresses of all active lanes.
            unsafe { write::<SIZE>(self.host(access.addresses[lane]), words) }
        }
    }

    /// Changes one lane's value of 4 or 8 bytes atomically. An equal value is not written.
    pub fn update(
        &self,
        access: &Access,
        lane: usize,
        change: impl Fn(u64) -> u64,
    ) -> Result<OldValue> {
        assert!(self.holds(&access.only(lane)));
        let address = access.addresses[lane];
        let host = self.host(address);
        ensure!(
            host.addr().is_multiple_of(access.size),
            "an atomic operation at {address:#x} is not aligned"
        );
        let outcome = if access.size == 8 {
            // SAFETY: the value is in the window, and aligned.
            let value = unsafe { AtomicU64::from_ptr(host.cast()) };
            value.fetch_update(SeqCst, SeqCst, |old| {
                Some(change(old)).filter(|&new| new != old)
            })
        } else {
            // SAFETY: as above.
            let value = unsafe { AtomicU32::from_ptr(host.cast()) };
            let change = |old: u32| Some(change(old.into()) as u32).filter(|&new| new != old);
            value
                .fetch_update(SeqCst, SeqCst, change)
                .map(u64::from)
                .map_err(u64::from)
        };
        let (Ok(value) | Err(value)) = outcome;
        Ok(OldValue {
            value,
            was_replaced: outcome.is_ok(),
        })
    }
}

/// # Safety
/// `SIZE` bytes at `host` must be mapped.
#[inline]
unsafe fn read<const SIZE: usize>(host: *const u8) -> [u32; 4] {
    let mut words = [0; 4];
    let is_aligned = host.addr().is_multiple_of(SIZE);
    // SAFETY: each arm reads `SIZE` bytes, and those that need alignment have it.
    unsafe {
        match SIZE {
            16 if is_aligned => {
                words = transmute::<__m128i, [u32; 4]>(host.cast::<__m128i>().read_volatile());
            }
            8 if is_aligned => [words[0], words[1]] = split(host.cast::<u64>().read_volatile()),
            4 if is_aligned => words[0] = host.cast::<u32>().read_volatile(),
            _ => host.copy_to_nonoverlapping(words.as_mut_ptr().cast(), SIZE),
        }
    }
    words
}

/// # Safety
/// `SIZE` bytes at `host` must be mapped and writable.
#[inline]
unsafe fn write<const SIZE: usize>(host: *mut u8, words: [u32; 4]) {
    let is_aligned = host.addr().is_multiple_of(SIZE);
    // SAFETY: each arm writes `SIZE` bytes, and those that need alignment have it.
    unsafe {
        match SIZE {
            16 if is_aligned => {
                host.cast::<__m128i>()
                    .write_volatile(transmute::<[u32; 4], __m128i>(words));
            }
            8 if is_aligned => host.cast::<u64>().write_volatile(join(words[0], words[1])),
            4 if is_aligned => host.cast::<u32>().write_volatile(words[0]),
            _ => host.copy_from_nonoverlapping(words.as_ptr().cast(), SIZE),
        }
    }
}
