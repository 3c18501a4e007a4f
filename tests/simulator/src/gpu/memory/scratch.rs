//! Scratch memory, which holds the stack of each lane.

use super::{SCRATCH_APERTURE, access::Access};
use crate::gpu::wave::{JUNK, Lanes, MAX_LANES, Register, merge};
use anyhow::{Result, ensure};

/// The buffer resource by which older kernels reach their stacks: no base, swizzled, without a
/// limit, and indexed by lane.
pub const STACK_RESOURCE: [u32; 4] = [0, 1 << 31, u32::MAX, 1 << 23];

/// The lanes' words are interleaved, as on a GPU, so spilling a register is one copy.
pub struct Scratch {
    rows: Vec<Register>,
    size: u32,
}

impl Scratch {
    pub fn new(size: u32) -> Self {
        Self {
            rows: Vec::new(),
            size,
        }
    }

    pub(super) fn load(&mut self, access: &Access, registers: &mut [Register]) -> Result<()> {
        self.provide(access)?;
        if let Some(first) = first_row(access) {
            for (register, row) in registers.iter_mut().zip(&self.rows[first..]) {
                merge(register, row, access.lanes);
            }
            return Ok(());
        }
        for lane in Lanes(access.lanes) {
            let start = offset(access.addresses[lane]);
            registers.iter_mut().for_each(|register| register[lane] = 0);
            for index in 0..access.size {
                set_byte(
                    registers,
                    lane,
                    index,
                    byte(&self.rows, lane, start + index),
                );
            }
        }
        Ok(())
    }

    pub(super) fn store(&mut self, access: &Access, registers: &[Register]) -> Result<()> {
        self.provide(access)?;
        if let Some(first) = first_row(access) {
            for (register, row) in registers.iter().zip(&mut self.rows[first..]) {
                merge(row, register, access.lanes);
            }
            return Ok(());
        }
        for lane in Lanes(access.lanes) {
            let start = offset(access.addresses[lane]);
            for index in 0..access.size {
                set_byte(
                    &mut self.rows,
                    lane,
                    start + index,
                    byte(registers, lane, index),
                );
            }
        }
        Ok(())
    }

    /// Checks the bounds, and makes the rows. A kernel may ask for much more stack than it uses.
    fn provide(&mut self, access: &Access) -> Result<()> {
        let end = offset(access.end());
        ensure!(
            end <= self.size as usize,
            "stack overflow: {} bytes at offset {}, of {}",
            access.size,
            offset(access.last),
            self.size
        );
        if end.div_ceil(4) > self.rows.len() {
            self.rows.resize(end.div_ceil(4), [JUNK; MAX_LANES]);
        }
        Ok(())
    }
}

fn offset(address: u64) -> usize {
    (address - SCRATCH_APERTURE) as usize
}

/// The row at which an access starts, if it is of whole rows.
fn first_row(access: &Access) -> Option<usize> {
    let start = offset(access.start);
    (access.is_uniform() && start.is_multiple_of(4) && access.size >= 4).then_some(start / 4)
}

fn byte(rows: &[Register], lane: usize, index: usize) -> u8 {
    rows[index / 4][lane].to_le_bytes()[index % 4]
}

fn set_byte(rows: &mut [Register], lane: usize, index: usize, value: u8) {
    let (word, shift) = (&mut rows[index / 4][lane], index % 4 * 8);
    *word = *word & !(0xff << shift) | u32::from(value) << shift;
}
