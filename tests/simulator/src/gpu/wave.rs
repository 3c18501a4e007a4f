//! The registers of one wave, and the sets of lanes that instructions work on.

use super::{memory::Scratch, polling::Polling};
use anyhow::{Result, ensure};

/// What registers and memory hold before a kernel writes them. As an address it faults.
pub const JUNK: u32 = 0xa5a5_a5a5;

// The places of special registers among the scalar ones.
pub const VCC: usize = 106;
pub const FLAT_SCRATCH: usize = 108;
/// A pair that takes what is written to `null`.
pub const DISCARD: usize = 110;
pub const M0: usize = 124;
pub const EXEC: usize = 126;

/// The place of `a0` among the vector registers.
pub const FIRST_ACCUMULATOR: usize = 256;

pub const MAX_LANES: usize = 64;
/// Vector arithmetic works on a block of lanes at a time, and skips a block that is all inactive.
pub const BLOCK_LANES: usize = 32;

pub type Register = [u32; MAX_LANES];
pub type Block = [u32; BLOCK_LANES];

/// The bit of each lane in its block's mask. Loops vectorise with this table, but not with a shift.
pub const LANE_BITS: Block = {
    let mut bits = [0; BLOCK_LANES];
    let mut lane = 0;
    while lane < BLOCK_LANES {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

pub struct Wave {
    /// The wave's number in its group.
    pub index: usize,
    pub lane_count: usize,
    /// While an instruction executes, this is the address of the next one.
    pub pc: u64,
    pub scc: bool,
    pub scalars: [u32; 128],
    /// Grows as instructions name registers, so that a wave is cheap to start.
    pub vectors: Vec<Register>,
    /// How many vector registers the kernel's descriptor allows.
    pub vector_limit: usize,
    pub scratch: Scratch,
    /// How many instructions have raised the counter by which the wave waits for its stores.
    pub counted_accesses: u64,
    pub polling: Polling,
}

impl Wave {
    pub fn new(index: usize, lane_count: usize, vector_limit: usize, stack_size: u32) -> Self {
        Self {
            index,
            lane_count,
            pc: 0,
            scc: false,
            scalars: [JUNK; 128],
            vectors: Vec::with_capacity(vector_limit),
            vector_limit,
            scratch: Scratch::new(stack_size),
            counted_accesses: 0,
            polling: Polling::default(),
        }
    }

    #[inline]
    pub fn provide_vectors(&mut self, count: usize) -> Result<()> {
        if count > self.vectors.len() {
            self.grow_vectors(count)?;
        }
        Ok(())
    }

    #[cold]
    fn grow_vectors(&mut self, count: usize) -> Result<()> {
        ensure!(
            count <= self.vector_limit,
            "the kernel's descriptor does not provide this register"
        );
        self.vectors.resize(count, [JUNK; MAX_LANES]);
        Ok(())
    }

    #[inline]
    pub fn pair(&self, first: usize) -> u64 {
        join(self.scalars[first], self.scalars[first + 1])
    }

    #[inline]
    pub fn set_pair(&mut self, first: usize, value: u64) {
        [self.scalars[first], self.scalars[first + 1]] = split(value);
    }

    /// A bit for each lane. That takes one scalar register or two, by the size of the wave.
    #[inline]
    pub fn mask(&self, first: usize) -> u64 {
        match self.lane_count {
            MAX_LANES => self.pair(first),
            _ => self.scalars[first].into(),
        }
    }

    #[inline]
    pub fn set_mask(&mut self, first: usize, mask: u64) {
        match self.lane_count {
            MAX_LANES => self.set_pair(first, mask),
            _ => self.scalars[first] = mask as u32,
        }
    }

    #[inline]
    pub fn exec(&self) -> u64 {
        self.mask(EXEC)
    }

    #[inline]
    pub fn block(&self, register: usize, block: usize) -> &Block {
        &self.vectors[register].as_chunks().0[block]
    }

    #[inline]
    pub fn block_mut(&mut self, register: usize, block: usize) -> &mut Block {
        &mut self.vectors[register].as_chunks_mut().0[block]
    }
}

#[inline]
pub fn join(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

#[inline]
pub fn split(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

/// A mask of the lowest `count` bits, for any count.
#[inline]
pub fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

/// The lanes whose bits are set, from the lowest.
#[derive(Clone, Copy)]
pub struct Lanes(pub u64);

impl Iterator for Lanes {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let lane = (self.0 != 0).then(|| self.0.trailing_zeros() as usize)?;
        self.0 &= self.0 - 1;
        Some(lane % MAX_LANES)
    }
}

/// The blocks that have an active lane, each with its part of the mask.
#[inline]
pub fn active_blocks(mask: u64) -> impl Iterator<Item = (usize, u32)> {
    (0..MAX_LANES / BLOCK_LANES)
        .map(move |block| (block, (mask >> (block * BLOCK_LANES)) as u32))
        .filter(|&(_, mask)| mask != 0)
}

/// Copies the active lanes of a block.
#[inline]
pub fn merge_block(to: &mut Block, from: &Block, mask: u32) {
    if mask == u32::MAX {
        *to = *from;
        return;
    }
    for lane in 0..BLOCK_LANES {
        let kept = u32::from(mask & LANE_BITS[lane] == 0).wrapping_neg();
        to[lane] = to[lane] & kept | from[lane] & !kept;
    }
}

/// Copies the active lanes of a register.
#[inline]
pub fn merge(to: &mut Register, from: &Register, mask: u64) {
    for (block, mask) in active_blocks(mask) {
        merge_block(
            &mut to.as_chunks_mut().0[block],
            &from.as_chunks().0[block],
            mask,
        );
    }
}
