//! Loads and stores, and the ways in which memory instructions form their addresses.

use super::syntax::{Operand, Part, Place, Statement};
use super::{Action, Flow, atomic, scalar::Scalar, unknown, vector};
use crate::gpu::Processor;
use crate::gpu::memory::{
    Access, Addresses, LDS_APERTURE, Memory, SCRATCH_APERTURE, STACK_RESOURCE,
};
use crate::gpu::wave::{Lanes, MAX_LANES, Wave, join};
use anyhow::{Result, bail, ensure};

/// The bits that steer caches, which are not simulated.
const CACHE_POLICIES: [&str; 6] = ["glc", "slc", "dlc", "sc0", "sc1", "nt"];

/// The family of an instruction, which is the first word of its mnemonic.
#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Flat,
    Global,
    Scratch,
    Buffer,
    Ds,
}

/// A lane's address is the sum of a vector, a scalar and a constant.
#[derive(Clone, Copy)]
pub struct Addressing {
    family: Family,
    vector: Operand,
    scalar: Scalar,
    offset: u64,
    /// The first register of a buffer instruction's resource.
    resource: Option<usize>,
    /// Whether the instruction raises the counter by which a wave waits for its stores.
    is_counted: bool,
}

impl Addressing {
    /// Also gives the operands that are no part of the address: the result, if any, and the data.
    pub fn decode(
        processor: Processor,
        family: Family,
        has_result: bool,
        statement: &mut Statement,
    ) -> Result<(Self, Vec<Operand>)> {
        let mut operands = statement.operands.clone();
        let mut take = |place: usize| {
            ensure!(place < operands.len(), "an operand is missing");
            Ok(operands.remove(place))
        };
        let last = statement.operands.len().saturating_sub(1);
        let mut resource = None;
        let (scalar, vector) = match family {
            Family::Flat | Family::Ds => {
                (Operand::new(Place::Nothing, 1), take(has_result.into())?)
            }
            Family::Global | Family::Scratch => (take(last)?, take(has_result.into())?),
            Family::Buffer => {
                statement.take_flag("offen");
                let scalar = take(3)?;
                resource = Some(take(2)?.scalar_destination()?);
                (scalar, take(1)?)
            }
        };
        if vector.place != Place::Nothing {
            vector.vector_register()?;
        }
        for policy in CACHE_POLICIES {
            statement.take_flag(policy);
        }
        let addressing = Self {
            family,
            vector,
            scalar: Scalar::new(&scalar, 32)?,
            offset: statement.take_number("offset").unwrap_or(0),
            resource,
            is_counted: family != Family::Ds && !(processor.is_rdna() && has_result),
        };
        Ok((addressing, operands))
    }

    /// Counts the instruction as issued, and gives the flat addresses of the lanes.
    pub fn issue(&self, wave: &mut Wave) -> Result<Addresses> {
        wave.counted_accesses += u64::from(self.is_counted);
        let mut scalar = self.scalar.read(wave);
        if let Some(first) = self.resource {
            ensure!(
                wave.scalars[first..].starts_with(&STACK_RESOURCE),
                "no buffer resource is simulated but that of the stack"
            );
            // A stack pointer counts the bytes of all lanes together.
            scalar >>= wave.lane_count.ilog2();
        }
        let base = scalar.wrapping_add(self.offset);
        let zeros = &[0; MAX_LANES];
        let (low, high) = match (self.vector.place, self.vector.words) {
            (Place::Vector(first), 2) => (&wave.vectors[first], &wave.vectors[first + 1]),
            (Place::Vector(first), _) => (&wave.vectors[first], zeros),
            _ => (zeros, zeros),
        };
        let within = |aperture: u64| {
            std::array::from_fn(|lane| aperture | u64::from(low[lane].wrapping_add(base as u32)))
        };
        Ok(match self.family {
            Family::Ds => within(LDS_APERTURE),
            Family::Scratch | Family::Buffer => within(SCRATCH_APERTURE),
            Family::Flat | Family::Global => {
                std::array::from_fn(|lane| join(low[lane], high[lane]).wrapping_add(base))
            }
        })
    }
}

/// What an instruction moves for each lane.
#[derive(Clone, Copy)]
struct Element {
    size: usize,
    is_signed: bool,
    /// The half of the register that a `d16` instruction uses.
    half: Option<Part>,
}

impl Element {
    /// Parses the end of a mnemonic, such as `ubyte_d16_hi` or `d16_hi_u8`.
    fn parse(name: &str) -> Result<Self> {
        let around = |marker: &str| {
            let (before, after) = name.split_once(marker)?;
            (before.is_empty() || after.is_empty())
                .then(|| if before.is_empty() { after } else { before }.trim_matches('_'))
        };
        let (kind, half) = match (around("d16_hi"), around("d16")) {
            (Some(kind), _) => (kind, Some(Part::half(true))),
            (None, Some(kind)) => (kind, Some(Part::half(false))),
            (None, None) => (name, None),
        };
        let size = match kind {
            "byte" | "ubyte" | "sbyte" | "b8" | "u8" | "i8" => 1,
            "short" | "ushort" | "sshort" | "b16" | "u16" | "i16" => 2,
            "dword" | "b32" => 4,
            "dwordx2" | "b64" => 8,
            "dwordx3" | "b96" => 12,
            "dwordx4" | "b128" => 16,
            _ => unknown()?,
        };
        let is_signed = matches!(kind, "sbyte" | "i8" | "sshort" | "i16");
        Ok(Self {
            size,
            is_signed,
            half,
        })
    }

    fn load(
        self,
        wave: &mut Wave,
        memory: &mut Memory,
        at: &Addresses,
        first: usize,
    ) -> Result<()> {
        let access = Access::new(at, wave.exec(), self.size);
        if !self.is_signed && self.half.is_none() {
            return memory.load(wave, &access, first);
        }
        let old = wave.vectors[first];
        memory.load(wave, &access, first)?;
        let loaded = Part {
            shift: 0,
            bits: 8 * self.size as u32,
        };
        let part = self.half.unwrap_or(Part::WHOLE);
        for lane in Lanes(access.lanes) {
            let word = &mut wave.vectors[first][lane];
            let value = loaded.extract(*word, self.is_signed);
            *word = value << part.shift & part.mask() | old[lane] & !part.mask();
        }
        Ok(())
    }

    fn store(
        self,
        wave: &mut Wave,
        memory: &mut Memory,
        at: &Addresses,
        first: usize,
    ) -> Result<()> {
        let access = Access::new(at, wave.exec(), self.size);
        let Some(half) = self.half else {
            return memory.store(wave, &access, first);
        };
        // Memory stores the low bits of a register, so the half is moved there for a moment.
        let whole = wave.vectors[first];
        wave.vectors[first] = whole.map(|word| word >> half.shift);
        let outcome = memory.store(wave, &access, first);
        wave.vectors[first] = whole;
        outcome
    }

    /// The first of the registers that hold `count` elements.
    fn registers(self, operand: &Operand, count: usize) -> Result<usize> {
        ensure!(
            operand.words == count * self.size.div_ceil(4),
            "an operand has the wrong size"
        );
        operand.vector_register()
    }
}

pub fn decode(
    processor: Processor,
    family: &str,
    name: &str,
    statement: &mut Statement,
) -> Result<Action> {
    let family = match family {
        "flat" => Family::Flat,
        "global" => Family::Global,
        "scratch" => Family::Scratch,
        "buffer" => Family::Buffer,
        "ds" => Family::Ds,
        _ => unknown()?,
    };
    let Some((verb, element)) = name.rsplit_once("addr_").or(name.split_once('_')) else {
        return unknown();
    };
    // An LDS instruction may have two addresses, which are so many elements apart per offset.
    let (is_load, pair_stride) = match verb {
        "load" | "read" => (true, None),
        "store" | "write" => (false, None),
        "read2" | "load_2" => (true, Some(1)),
        "write2" | "store_2" => (false, Some(1)),
        "read2st64" => (true, Some(64)),
        "write2st64" => (false, Some(64)),
        "bpermute" => return vector::decode_backward_permute(statement),
        _ => return atomic::decode(processor, family, name, statement),
    };
    let (element, pair_stride) = match element.strip_prefix("stride64_") {
        Some(element) => (element, Some(64)),
        None => (element, pair_stride),
    };
    let element = Element::parse(element)?;
    let (addressing, operands) = Addressing::decode(processor, family, is_load, statement)?;
    if let Some(stride) = pair_stride {
        let halves = ["offset0", "offset1"].map(|key| Addressing {
            offset: statement.take_number(key).unwrap_or(0) * stride * element.size as u64,
            ..addressing
        });
        return transfer_pair(is_load, element, halves, &operands);
    }

    let [data] = &operands[..] else {
        bail!("one operand for the data was expected")
    };
    let first = element.registers(data, 1)?;
    let transfer = if is_load {
        Element::load
    } else {
        Element::store
    };
    Ok(Box::new(move |wave, memory| {
        let addresses = addressing.issue(wave)?;
        transfer(element, wave, memory, &addresses, first)?;
        Ok(Flow::Continue)
    }))
}

fn transfer_pair(
    is_load: bool,
    element: Element,
    halves: [Addressing; 2],
    operands: &[Operand],
) -> Result<Action> {
    let registers = match operands {
        [both] if is_load => {
            let first = element.registers(both, 2)?;
            [first, first + both.words / 2]
        }
        [first, second] if !is_load => {
            [element.registers(first, 1)?, element.registers(second, 1)?]
        }
        _ => bail!("the number of operands is wrong"),
    };
    let transfer = if is_load {
        Element::load
    } else {
        Element::store
    };
    Ok(Box::new(move |wave, memory| {
        // The first load may overwrite the register that holds the address.
        let (first, second) = (halves[0].issue(wave)?, halves[1].issue(wave)?);
        transfer(element, wave, memory, &first, registers[0])?;
        transfer(element, wave, memory, &second, registers[1])?;
        Ok(Flow::Continue)
    }))
}

pub fn decode_scalar_load(statement: &mut Statement) -> Result<Action> {
    let words = match statement.mnemonic.trim_start_matches("s_load_") {
        "dword" | "b32" => 1,
        "dwordx2" | "b64" => 2,
        "dwordx4" | "b128" => 4,
        "dwordx8" | "b256" => 8,
        "dwordx16" | "b512" => 16,
        _ => unknown()?,
    };
    let [destination, base, offset] = statement.plain_operands()?;
    ensure!(destination.words == words, "an operand has the wrong size");
    let first = destination.scalar_destination()?;
    let (base, offset) = (Scalar::new(&base, 64)?, Scalar::new(&offset, 64)?);
    let constant = statement.take_number("offset").unwrap_or(0);
    statement.take_flag("glc");
    statement.take_flag("dlc");
    Ok(Box::new(move |wave, memory| {
        let address = base
            .read(wave)
            .wrapping_add(offset.read(wave))
            .wrapping_add(constant)
            & !3;
        memory
            .global
            .read_words(address, &mut wave.scalars[first..first + words])?;
        wave.polling.note_read(wave.pc, address, 0);
        Ok(Flow::Continue)
    }))
}
