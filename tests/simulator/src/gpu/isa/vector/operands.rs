//! Reads and writes the operands of vector instructions, a block of lanes at a time.

use super::value::{Half, Kind};
use crate::gpu::isa::syntax::{Operand, Part, Place};
use crate::gpu::wave::{BLOCK_LANES, Block, LANE_BITS, Wave, merge_block, split};
use anyhow::{Result, ensure};
use std::mem::MaybeUninit;

#[derive(Clone, Copy)]
enum Origin {
    Vector(usize),
    Scalar(usize),
    Constant([u32; 2]),
    ScalarMask(usize),
    ConstantMask([u32; 2]),
}

#[derive(Clone, Copy)]
pub struct Source {
    origin: Origin,
    /// The word that the modifiers change, which is the one with the sign.
    modified_word: Option<usize>,
    part: Part,
    sign_extend: bool,
    widen_half: bool,
    cleared_bits: u32,
    flipped_bits: u32,
}

impl Source {
    pub fn new(operand: &Operand, kind: Kind) -> Result<Self> {
        let is_half = kind == Kind::Float16 || operand.widen_half;
        let origin = match operand.place {
            Place::Scalar(first) if kind == Kind::Bit => Origin::ScalarMask(first),
            _ if kind == Kind::Bit => Origin::ConstantMask(split(operand.integer()?)),
            Place::Vector(first) | Place::Scalar(first) => {
                ensure!(
                    operand.words == kind.words(),
                    "an operand has the wrong size"
                );
                match operand.place {
                    Place::Vector(_) => Origin::Vector(first),
                    _ => Origin::Scalar(first),
                }
            }
            Place::Float(value) if is_half => Origin::Constant([Half(value as f32).to_bits(), 0]),
            Place::Float(value) if kind.words() == 2 => Origin::Constant(split(value.to_bits())),
            Place::Float(value) => Origin::Constant([(value as f32).to_bits(), 0]),
            // A literal has 32 bits, which are the high ones of a double.
            Place::Literal(bits) if kind == Kind::Float64 && bits >> 32 == 0 => {
                Origin::Constant([0, bits as u32])
            }
            _ => Origin::Constant(split(operand.integer()?)),
        };
        let sign = if kind.is_16_bits() { 1 << 15 } else { 1 << 31 };
        Ok(Self {
            origin,
            modified_word: operand.is_modified().then(|| kind.words() - 1),
            part: operand.part.unwrap_or(Part::WHOLE),
            sign_extend: operand.sign_extend,
            widen_half: operand.widen_half,
            cleared_bits: if operand.absolute { sign } else { 0 },
            flipped_bits: if operand.negate { sign } else { 0 },
        })
    }

    /// One word of each lane of a block. A plain register is not copied; all else is made in
    /// `spare`.
    #[inline]
    pub fn read<'a>(
        &self,
        wave: &'a Wave,
        block: usize,
        word: usize,
        spare: &'a mut MaybeUninit<Block>,
    ) -> &'a Block {
        match self.origin {
            Origin::Vector(first) if self.modified_word.is_none() => {
                wave.block(first + word, block)
            }
            _ => self.make(wave, block, word, spare),
        }
    }

    #[inline(never)]
    fn make<'a>(
        &self,
        wave: &Wave,
        block: usize,
        word: usize,
        spare: &'a mut MaybeUninit<Block>,
    ) -> &'a Block {
        let spread = |mask: u32| std::array::from_fn(|lane| mask & LANE_BITS[lane]);
        let lanes = match self.origin {
            Origin::Vector(first) => spare.write(*wave.block(first + word, block)),
            Origin::Scalar(first) => spare.write([wave.scalars[first + word]; BLOCK_LANES]),
            Origin::Constant(words) => spare.write([words[word]; BLOCK_LANES]),
            Origin::ScalarMask(first) => spare.write(spread(wave.scalars[first + block])),
            Origin::ConstantMask(words) => spare.write(spread(words[block])),
        };
        if self.modified_word == Some(word) {
            for value in lanes.iter_mut() {
                *value = self.part.extract(*value, self.sign_extend);
            }
            if self.widen_half {
                *lanes = lanes.map(|value| Half::from_bits(value).0.to_bits());
            }
            for value in lanes.iter_mut() {
                *value = *value & !self.cleared_bits ^ self.flipped_bits;
            }
        }
        lanes
    }
}

#[derive(Clone, Copy)]
pub struct Destination {
    pub first: usize,
    pub words: usize,
    pub part: Part,
    /// Whether the bits outside the part keep their value, or become zero.
    pub keeps_rest: bool,
}

impl Destination {
    #[inline]
    pub fn write(&self, wave: &mut Wave, block: usize, mask: u32, values: &[Block; 2]) {
        let low = wave.block_mut(self.first, block);
        if self.part == Part::WHOLE {
            merge_block(low, &values[0], mask);
        } else {
            let (shift, written) = (self.part.shift, self.part.mask());
            let kept = if self.keeps_rest { !written } else { 0 };
            let placed = |lane: usize| values[0][lane] << shift & written | low[lane] & kept;
            let placed = std::array::from_fn(placed);
            merge_block(low, &placed, mask);
        }
        if self.words == 2 {
            merge_block(wave.block_mut(self.first + 1, block), &values[1], mask);
        }
    }
}
