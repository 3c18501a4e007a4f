//! Makes an instruction of a function of one lane's values.

use super::operands::{Destination, Source};
use super::value::{Input, Kind, Output};
use crate::gpu::isa::syntax::{Operand, Part, Place};
use crate::gpu::isa::{Action, on_registers};
use crate::gpu::wave::{BLOCK_LANES, Block, EXEC, LANE_BITS, Wave, active_blocks};
use anyhow::{Context, Result, ensure};
use std::mem::MaybeUninit;

/// The operands of an instruction, before their types are known.
pub struct Form {
    /// The destination, the mask that is written, and the sources, as far as they exist.
    pub operands: Vec<Operand>,
    pub source_parts: [Option<Part>; 3],
    pub destination_part: Option<Part>,
    /// Whether a result that is smaller than its register leaves the rest as it is.
    pub keeps_rest: bool,
    /// Whether the mask is written to EXEC as well.
    pub sets_exec: bool,
}

/// Puts the low and high words of a block's results in its last argument, and gives their bits.
type Compute = Box<dyn Fn(&[Source; 3], &Wave, usize, &mut [Block; 2]) -> u32>;

pub struct Lanewise {
    compute: Compute,
    sources: [Source; 3],
    destination: Option<Destination>,
    mask_destination: Option<usize>,
    sets_exec: bool,
}

impl Form {
    pub fn new(operands: Vec<Operand>) -> Self {
        Self {
            operands,
            source_parts: [None; 3],
            destination_part: None,
            keeps_rest: false,
            sets_exec: false,
        }
    }

    /// Makes the old value of the destination the last source.
    pub fn accumulating(mut self) -> Self {
        self.operands.extend(self.operands.first().copied());
        self
    }

    pub fn unary<A: Input, R: Output>(
        self,
        function: impl Fn(A) -> R + 'static,
    ) -> Result<Lanewise> {
        self.ternary(move |a, (), ()| function(a))
    }

    pub fn binary<A: Input, B: Input, R: Output>(
        self,
        function: impl Fn(A, B) -> R + 'static,
    ) -> Result<Lanewise> {
        self.ternary(move |a, b, ()| function(a, b))
    }

    pub fn ternary<A: Input, B: Input, C: Input, R: Output>(
        self,
        function: impl Fn(A, B, C) -> R + 'static,
    ) -> Result<Lanewise> {
        let compute: Compute = Box::new(move |sources, wave, block, results| {
            let [spare_a, spare_b, spare_c] = &mut [[MaybeUninit::uninit(); 2]; 3];
            let a = read::<A>(&sources[0], wave, block, spare_a);
            let b = read::<B>(&sources[1], wave, block, spare_b);
            let c = read::<C>(&sources[2], wave, block, spare_c);
            let mut bits = 0;
            for lane in 0..BLOCK_LANES {
                let result = function(
                    A::from_words(a[0][lane], a[1][lane]),
                    B::from_words(b[0][lane], b[1][lane]),
                    C::from_words(c[0][lane], c[1][lane]),
                );
                let [low, high] = result.words();
                if R::KIND.words() > 0 {
                    results[0][lane] = low;
                }
                if R::KIND.words() > 1 {
                    results[1][lane] = high;
                }
                bits |= LANE_BITS[lane] & u32::from(result.bit()).wrapping_neg();
            }
            bits
        });
        self.bind(compute, [A::KIND, B::KIND, C::KIND], R::KIND, R::HAS_BIT)
    }

    fn bind(
        self,
        compute: Compute,
        inputs: [Kind; 3],
        output: Kind,
        has_bit: bool,
    ) -> Result<Lanewise> {
        let mut operands = self.operands.iter();
        let mut next = || operands.next().copied().context("an operand is missing");
        let destination = match output {
            Kind::Absent => None,
            _ => Some(self.destination(&next()?, output)?),
        };
        let mask_destination = if has_bit {
            Some(next()?.scalar_destination()?)
        } else {
            None
        };
        let mut sources = [Source::new(&Operand::new(Place::Nothing, 1), Kind::Absent)?; 3];
        for (index, kind) in inputs.into_iter().enumerate() {
            if kind != Kind::Absent {
                let mut operand = next()?;
                operand.part = self.source_parts[index].or(operand.part);
                sources[index] = Source::new(&operand, kind)?;
            }
        }
        ensure!(operands.next().is_none(), "there are too many operands");
        Ok(Lanewise {
            compute,
            sources,
            destination,
            mask_destination,
            sets_exec: self.sets_exec,
        })
    }

    fn destination(&self, operand: &Operand, kind: Kind) -> Result<Destination> {
        ensure!(
            operand.words == kind.words(),
            "an operand has the wrong size"
        );
        let natural = if kind.is_16_bits() {
            Part::half(false)
        } else {
            Part::WHOLE
        };
        Ok(Destination {
            first: operand.vector_register()?,
            words: operand.words,
            part: self.destination_part.or(operand.part).unwrap_or(natural),
            keeps_rest: self.keeps_rest,
        })
    }
}

/// The low and high words of a source, of which only those that its type has are read.
#[inline(always)]
fn read<'a, T: Input>(
    source: &Source,
    wave: &'a Wave,
    block: usize,
    [spare_low, spare_high]: &'a mut [MaybeUninit<Block>; 2],
) -> [&'a Block; 2] {
    let (words, zeros) = (T::KIND.words(), &[0; BLOCK_LANES]);
    [
        if words > 0 {
            source.read(wave, block, 0, spare_low)
        } else {
            zeros
        },
        if words > 1 {
            source.read(wave, block, 1, spare_high)
        } else {
            zeros
        },
    ]
}

impl Lanewise {
    pub fn into_action(self) -> Action {
        on_registers(move |wave| {
            let mut results = [[0; BLOCK_LANES]; 2];
            // The mask may also be a source, so it is written last. Inactive lanes give zeros.
            let mut bits = 0;
            for (block, active) in active_blocks(wave.exec()) {
                let block_bits = (self.compute)(&self.sources, wave, block, &mut results);
                bits |= u64::from(block_bits & active) << (block * BLOCK_LANES);
                self.write(wave, block, active, &results);
            }
            if let Some(first) = self.mask_destination {
                wave.set_mask(first, bits);
            }
            if self.sets_exec {
                wave.set_mask(EXEC, bits);
            }
        })
    }

    /// Two operations without masks, which both read their sources before either writes.
    pub fn together_with(self, other: Self) -> Action {
        on_registers(move |wave| {
            let [mine, theirs] = &mut [[[0; BLOCK_LANES]; 2]; 2];
            for (block, active) in active_blocks(wave.exec()) {
                (self.compute)(&self.sources, wave, block, mine);
                (other.compute)(&other.sources, wave, block, theirs);
                self.write(wave, block, active, mine);
                other.write(wave, block, active, theirs);
            }
        })
    }

    #[inline]
    fn write(&self, wave: &mut Wave, block: usize, active: u32, results: &[Block; 2]) {
        if let Some(destination) = &self.destination {
            destination.write(wave, block, active, results);
        }
    }
}
