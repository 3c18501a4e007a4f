//! Scalar arithmetic.

use super::syntax::{Operand, Place, Statement};
use super::{Action, comparison::Comparison, on_registers, unknown};
use crate::gpu::wave::{EXEC, Wave, low_bits};
use anyhow::{Result, bail};

/// A source that is the same for all lanes.
#[derive(Clone, Copy)]
pub enum Scalar {
    Register(usize),
    Pair(usize),
    Constant(u64),
}

impl Scalar {
    /// `bits` is the width of a constant. Registers have their own.
    pub fn new(operand: &Operand, bits: u32) -> Result<Self> {
        Ok(match operand.place {
            Place::Scalar(first) if operand.words == 1 => Self::Register(first),
            Place::Scalar(first) => Self::Pair(first),
            Place::Float(value) if bits == 64 => Self::Constant(value.to_bits()),
            Place::Float(value) => Self::Constant((value as f32).to_bits().into()),
            Place::Vector(_) => bail!("an operand is not a scalar"),
            _ => Self::Constant(operand.integer()? & low_bits(bits)),
        })
    }

    #[inline]
    pub fn read(self, wave: &Wave) -> u64 {
        match self {
            Self::Register(index) => wave.scalars[index].into(),
            Self::Pair(first) => wave.pair(first),
            Self::Constant(value) => value,
        }
    }
}

#[derive(Clone, Copy)]
struct Destination {
    first: usize,
    is_pair: bool,
}

impl Destination {
    fn new(operand: &Operand) -> Result<Self> {
        Ok(Self {
            first: operand.scalar_destination()?,
            is_pair: operand.words == 2,
        })
    }

    #[inline]
    fn write(self, wave: &mut Wave, value: u64) {
        if self.is_pair {
            wave.set_pair(self.first, value);
        } else {
            wave.scalars[self.first] = value as u32;
        }
    }
}

/// The operands of an instruction with a result. Sources are extended with zeros to 64 bits.
struct Form {
    destination: Destination,
    sources: [Scalar; 2],
    bits: u32,
}

impl Form {
    /// With one source `a`, the source `b` is the old value of the destination.
    fn new(statement: &Statement, bits: u32) -> Result<Self> {
        let [destination, a, b] = match statement.plain_operands() {
            Ok([destination, a]) => [destination, a, destination],
            Err(_) => statement.plain_operands()?,
        };
        Ok(Self {
            destination: Destination::new(&destination)?,
            sources: [Scalar::new(&a, bits)?, Scalar::new(&b, bits)?],
            bits,
        })
    }

    /// For an operation that takes SCC, and gives its result and the new SCC.
    fn with_scc(self, operation: impl Fn(u64, u64, bool) -> (u64, bool) + 'static) -> Action {
        let [a, b] = self.sources;
        on_registers(move |wave| {
            let (result, scc) = operation(a.read(wave), b.read(wave), wave.scc);
            self.destination.write(wave, result);
            wave.scc = scc;
        })
    }

    fn keeping_scc(self, operation: impl Fn(u64, u64) -> u64 + 'static) -> Action {
        self.with_scc(move |a, b, scc| (operation(a, b), scc))
    }

    /// For an operation after which SCC says whether the result is not zero.
    fn testing_result(self, operation: impl Fn(u64, u64) -> u64 + 'static) -> Action {
        let mask = low_bits(self.bits);
        self.with_scc(move |a, b, _| {
            let result = operation(a, b) & mask;
            (result, result != 0)
        })
    }

    /// For an operation whose SCC is the carry out of 32 bits, or the borrow.
    fn carrying(self, operation: impl Fn(u64, u64, u64) -> u64 + 'static) -> Action {
        self.with_scc(move |a, b, scc| {
            let result = operation(a, b, scc.into());
            (result, result >> 32 != 0)
        })
    }

    /// For an operation whose SCC says whether its signed result does not fit 32 bits.
    fn overflowing(self, operation: impl Fn(u64, u64) -> i64 + 'static) -> Action {
        self.with_scc(move |a, b, _| {
            let result = operation(a, b);
            (result as u64, i32::try_from(result).is_err())
        })
    }

    /// For a minimum or maximum, whose SCC says whether the first source was chosen.
    fn choosing(self, prefers_first: impl Fn(u64, u64) -> bool + 'static) -> Action {
        self.with_scc(move |a, b, _| {
            if prefers_first(a, b) {
                (a, true)
            } else {
                (b, false)
            }
        })
    }
}

/// Takes the low `bits` for a signed number.
#[inline]
fn signed(value: u64, bits: u32) -> i64 {
    match bits {
        1..64 => (value << (64 - bits)) as i64 >> (64 - bits),
        0 => 0,
        _ => value as i64,
    }
}

pub fn decode(name: &str, statement: &Statement) -> Result<Action> {
    let Some((stem, kind)) = name.rsplit_once('_') else {
        return unknown();
    };
    let bits = if kind.ends_with("64") { 64 } else { 32 };
    if let Some(operation) = stem.strip_suffix("_saveexec").and_then(logic) {
        return save_exec(statement, bits, operation);
    }
    if stem.starts_with("cmp") || stem.starts_with("bitcmp") {
        return compare(statement, stem, kind, bits);
    }
    let form = Form::new(statement, bits);
    if let Some(operation) = logic(stem) {
        return Ok(form?.testing_result(operation));
    }

    let int = |value| signed(value, 32);
    let shift = move |amount: u64| amount & u64::from(bits - 1);
    let field_width = |control: u64| (control >> 16 & 0x7f) as u32;
    let or_minus_one = |found: bool, place: u32| if found { place.into() } else { u64::MAX };
    Ok(match name {
        "mov_b32" | "mov_b64" => form?.keeping_scc(|a, _| a),
        "movk_i32" | "sext_i32_i16" => form?.keeping_scc(|a, _| signed(a, 16) as u64),
        "sext_i32_i8" => form?.keeping_scc(|a, _| signed(a, 8) as u64),
        "cselect_b32" | "cselect_b64" | "cmov_b32" | "cmov_b64" => {
            form?.with_scc(|a, b, scc| (if scc { a } else { b }, scc))
        }

        "add_u32" => form?.carrying(|a, b, _| a + b),
        "addc_u32" => form?.carrying(|a, b, carry| a + b + carry),
        "sub_u32" => form?.carrying(|a, b, _| a.wrapping_sub(b)),
        "subb_u32" => form?.carrying(|a, b, borrow| a.wrapping_sub(b + borrow)),
        "lshl1_add_u32" => form?.carrying(|a, b, _| (a << 1) + b),
        "lshl2_add_u32" => form?.carrying(|a, b, _| (a << 2) + b),
        "lshl3_add_u32" => form?.carrying(|a, b, _| (a << 3) + b),
        "lshl4_add_u32" => form?.carrying(|a, b, _| (a << 4) + b),
        "add_i32" => form?.overflowing(move |a, b| int(a) + int(b)),
        "sub_i32" => form?.overflowing(move |a, b| int(a) - int(b)),
        "addk_i32" => form?.overflowing(move |short, old| int(old) + signed(short, 16)),
        "mul_i32" => form?.keeping_scc(|a, b| a * b),
        "mulk_i32" => form?.keeping_scc(move |short, old| (int(old) * signed(short, 16)) as u64),
        "mul_hi_u32" => form?.keeping_scc(|a, b| (a * b) >> 32),
        "mul_hi_i32" => form?.keeping_scc(move |a, b| ((int(a) * int(b)) >> 32) as u64),
        "abs_i32" => form?.testing_result(move |a, _| int(a).unsigned_abs()),
        "min_u32" => form?.choosing(|a, b| a < b),
        "max_u32" => form?.choosing(|a, b| a > b),
        "min_i32" => form?.choosing(move |a, b| int(a) < int(b)),
        "max_i32" => form?.choosing(move |a, b| int(a) > int(b)),

        "not_b32" | "not_b64" => form?.testing_result(|a, _| !a),
        "lshl_b32" | "lshl_b64" => form?.testing_result(move |a, b| a << shift(b)),
        "lshr_b32" | "lshr_b64" => form?.testing_result(move |a, b| a >> shift(b)),
        "ashr_i32" | "ashr_i64" => {
            form?.testing_result(move |a, b| (signed(a, bits) >> shift(b)) as u64)
        }
        "bfe_u32" | "bfe_u64" => {
            form?.testing_result(move |a, b| a >> shift(b) & low_bits(field_width(b)))
        }
        "bfe_i32" | "bfe_i64" => form?.testing_result(move |a, b| {
            signed((signed(a, bits) >> shift(b)) as u64, field_width(b)) as u64
        }),
        "bfm_b32" | "bfm_b64" => {
            form?.keeping_scc(move |a, b| low_bits(shift(a) as u32) << shift(b))
        }
        "bitset0_b32" | "bitset0_b64" => form?.keeping_scc(move |a, old| old & !(1 << shift(a))),
        "bitset1_b32" | "bitset1_b64" => form?.keeping_scc(move |a, old| old | 1 << shift(a)),
        "brev_b32" | "brev_b64" => form?.keeping_scc(move |a, _| a.reverse_bits() >> (64 - bits)),
        "bcnt1_i32_b32" | "bcnt1_i32_b64" => form?.testing_result(|a, _| a.count_ones().into()),
        "ff1_i32_b32" | "ff1_i32_b64" | "ctz_i32_b32" | "ctz_i32_b64" => {
            form?.keeping_scc(move |a, _| or_minus_one(a != 0, a.trailing_zeros()))
        }
        "flbit_i32_b32" | "flbit_i32_b64" | "clz_i32_u32" | "clz_i32_u64" => {
            form?.keeping_scc(move |a, _| or_minus_one(a != 0, a.leading_zeros() - (64 - bits)))
        }
        "flbit_i32" | "cls_i32" => form?.keeping_scc(move |a, _| {
            let unlike_sign = (int(a) ^ int(a) >> 31) as u32;
            or_minus_one(unlike_sign != 0, unlike_sign.leading_zeros())
        }),
        "pack_ll_b32_b16" => form?.keeping_scc(|a, b| a & 0xffff | b << 16),
        "pack_lh_b32_b16" => form?.keeping_scc(|a, b| a & 0xffff | b & 0xffff_0000),
        "pack_hl_b32_b16" => form?.keeping_scc(|a, b| a >> 16 | b << 16),
        "pack_hh_b32_b16" => form?.keeping_scc(|a, b| a >> 16 | b & 0xffff_0000),
        _ => unknown()?,
    })
}

fn logic(stem: &str) -> Option<fn(u64, u64) -> u64> {
    Some(match stem {
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        "nand" => |a, b| !(a & b),
        "nor" => |a, b| !(a | b),
        "xnor" => |a, b| !(a ^ b),
        "andn1" | "and_not0" => |a, b| !a & b,
        "andn2" | "and_not1" => |a, b| a & !b,
        "orn1" | "or_not0" => |a, b| !a | b,
        "orn2" | "or_not1" => |a, b| a | !b,
        _ => return None,
    })
}

fn save_exec(statement: &Statement, bits: u32, operation: fn(u64, u64) -> u64) -> Result<Action> {
    let [saved, source] = statement.plain_operands()?;
    let (saved, source) = (Destination::new(&saved)?, Scalar::new(&source, bits)?);
    let (exec, mask) = (
        Destination {
            first: EXEC,
            is_pair: bits == 64,
        },
        low_bits(bits),
    );
    Ok(on_registers(move |wave| {
        let old = wave.pair(EXEC);
        let new = operation(source.read(wave), old) & mask;
        saved.write(wave, old);
        exec.write(wave, new);
        wave.scc = new != 0;
    }))
}

fn compare(statement: &Statement, stem: &str, kind: &str, bits: u32) -> Result<Action> {
    let [a, b] = statement.plain_operands()?;
    let (a, b) = (Scalar::new(&a, bits)?, Scalar::new(&b, bits)?);
    if let "bitcmp0" | "bitcmp1" = stem {
        let (wanted, places) = (u64::from(stem == "bitcmp1"), u64::from(bits - 1));
        return Ok(on_registers(move |wave| {
            wave.scc = a.read(wave) >> (b.read(wave) & places) & 1 == wanted;
        }));
    }
    let (comparison, second_bits) = match stem.split_once('_') {
        Some(("cmp", condition)) => (Comparison::named(condition)?, 32),
        Some(("cmpk", condition)) => (Comparison::named(condition)?, 16),
        _ => unknown()?,
    };
    Ok(match kind {
        "i32" => on_registers(move |wave| {
            wave.scc =
                comparison.holds(signed(a.read(wave), 32), signed(b.read(wave), second_bits));
        }),
        "u32" | "u64" => {
            on_registers(move |wave| wave.scc = comparison.holds(a.read(wave), b.read(wave)))
        }
        _ => unknown()?,
    })
}
