//! Splits the text of an instruction into its mnemonic, operands and modifiers.
//!
//! A decoder takes the modifiers that it understands. Any that are left make decoding fail.

use crate::gpu::memory::{LDS_APERTURE, SCRATCH_APERTURE};
use crate::gpu::wave::{DISCARD, EXEC, FIRST_ACCUMULATOR, FLAT_SCRATCH, M0, VCC};
use anyhow::{Context, Result, bail, ensure};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Scalar(usize),
    Vector(usize),
    /// An inline constant, which is extended with its sign.
    Integer(i64),
    /// Bits that are printed in hexadecimal.
    Literal(u64),
    /// An inline constant, whose bits depend on the type of the operand.
    Float(f64),
    /// `null` or `off`, which reads as zero.
    Nothing,
}

/// Some of the bits of a register.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Part {
    pub shift: u32,
    pub bits: u32,
}

impl Part {
    pub const WHOLE: Self = Self { shift: 0, bits: 32 };

    pub fn half(is_high: bool) -> Self {
        Self {
            shift: if is_high { 16 } else { 0 },
            bits: 16,
        }
    }

    pub fn mask(self) -> u32 {
        u32::MAX >> (32 - self.bits) << self.shift
    }

    #[inline]
    pub fn extract(self, word: u32, with_sign: bool) -> u32 {
        let (at_top, unused) = (word << (32 - self.shift - self.bits), 32 - self.bits);
        if with_sign {
            (at_top as i32 >> unused) as u32
        } else {
            at_top >> unused
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub place: Place,
    /// How many registers it spans.
    pub words: usize,
    pub part: Option<Part>,
    pub sign_extend: bool,
    /// Whether it is a 16-bit float, for an instruction that computes with 32 bits.
    pub widen_half: bool,
    pub absolute: bool,
    pub negate: bool,
}

impl Operand {
    pub fn new(place: Place, words: usize) -> Self {
        Self {
            place,
            words,
            part: None,
            sign_extend: false,
            widen_half: false,
            absolute: false,
            negate: false,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        if let Some(place) = parse_constant(text) {
            return Some(Self::new(place, 1));
        }
        let between = |open: &str, close: &str| text.strip_prefix(open)?.strip_suffix(close);
        if let Some(inner) = text.strip_prefix('-').or(between("neg(", ")")) {
            return Some(Self {
                negate: true,
                ..Self::parse(inner)?
            });
        }
        // LLVM 22 marks a literal that could have been an inline constant.
        if let Some(inner) = between("lit(", ")") {
            return Self::parse(inner);
        }
        if let Some(inner) = between("|", "|") {
            return Some(Self {
                absolute: true,
                ..Self::parse(inner)?
            });
        }
        if let Some(inner) = between("sext(", ")") {
            return Some(Self {
                sign_extend: true,
                ..Self::parse(inner)?
            });
        }
        if let Some((inner, half @ ("l" | "h"))) = text.split_once('.') {
            return Some(Self {
                part: Some(Part::half(half == "h")),
                ..Self::parse(inner)?
            });
        }
        let (place, words) = match text {
            "off" | "null" => (Place::Nothing, 1),
            "vcc" => (Place::Scalar(VCC), 2),
            "vcc_lo" => (Place::Scalar(VCC), 1),
            "vcc_hi" => (Place::Scalar(VCC + 1), 1),
            "exec" => (Place::Scalar(EXEC), 2),
            "exec_lo" => (Place::Scalar(EXEC), 1),
            "exec_hi" => (Place::Scalar(EXEC + 1), 1),
            "flat_scratch" => (Place::Scalar(FLAT_SCRATCH), 2),
            "flat_scratch_lo" => (Place::Scalar(FLAT_SCRATCH), 1),
            "flat_scratch_hi" => (Place::Scalar(FLAT_SCRATCH + 1), 1),
            "m0" => (Place::Scalar(M0), 1),
            "src_shared_base" => (Place::Literal(LDS_APERTURE), 2),
            "src_private_base" => (Place::Literal(SCRATCH_APERTURE), 2),
            _ => parse_registers(text)?,
        };
        Some(Self::new(place, words))
    }

    pub fn is_modified(&self) -> bool {
        self.part.is_some() || self.widen_half || self.absolute || self.negate
    }

    pub fn integer(&self) -> Result<u64> {
        match self.place {
            Place::Integer(value) => Ok(value as u64),
            Place::Literal(bits) => Ok(bits),
            Place::Nothing => Ok(0),
            _ => bail!("an operand is not a number"),
        }
    }

    pub fn vector_register(&self) -> Result<usize> {
        match self.place {
            Place::Vector(first) => Ok(first),
            _ => bail!("an operand is not a vector register"),
        }
    }

    pub fn scalar_destination(&self) -> Result<usize> {
        match self.place {
            Place::Scalar(first) => Ok(first),
            Place::Nothing => Ok(DISCARD),
            _ => bail!("an operand is not a scalar register"),
        }
    }
}

fn parse_constant(text: &str) -> Option<Place> {
    if !text
        .trim_start_matches('-')
        .starts_with(|c: char| c.is_ascii_digit())
    {
        None
    } else if let Some(digits) = text.strip_prefix("0x") {
        u64::from_str_radix(digits, 16).ok().map(Place::Literal)
    } else if let Some(digits) = text.strip_prefix("-0x") {
        i64::from_str_radix(digits, 16)
            .ok()
            .map(|value| Place::Integer(-value))
    } else if text.contains('.') {
        text.parse().ok().map(Place::Float)
    } else {
        text.parse().ok().map(Place::Integer)
    }
}

/// Parses `v7` or `s[4:5]`.
fn parse_registers(text: &str) -> Option<(Place, usize)> {
    let (file, numbers) = text.split_at_checked(1)?;
    let (first, last) = match numbers.strip_prefix('[') {
        Some(range) => range.strip_suffix(']')?.split_once(':')?,
        None => (numbers, numbers),
    };
    let (first, last): (usize, usize) = (first.parse().ok()?, last.parse().ok()?);
    let place = match file {
        "s" if last < VCC => Place::Scalar(first),
        "v" if last < FIRST_ACCUMULATOR => Place::Vector(first),
        "a" if last < FIRST_ACCUMULATOR => Place::Vector(FIRST_ACCUMULATOR + first),
        _ => return None,
    };
    Some((place, last.checked_sub(first)? + 1))
}

pub struct Statement<'a> {
    /// Without the suffix that names the encoding.
    pub mnemonic: &'a str,
    pub operands: Vec<Operand>,
    modifiers: Vec<&'a str>,
}

impl<'a> Statement<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut words = text
            .split_whitespace()
            .map(|word| word.trim_end_matches(','));
        let name = words.next().unwrap_or_default();
        let bare = ["_e32", "_e64", "_sdwa"]
            .iter()
            .find_map(|suffix| name.strip_suffix(suffix));
        let (mut operands, mut modifiers) = (Vec::new(), Vec::new());
        for word in words {
            match Operand::parse(word) {
                Some(operand) => operands.push(operand),
                None => modifiers.push(word),
            }
        }
        Self {
            mnemonic: bare.unwrap_or(name),
            operands,
            modifiers,
        }
    }

    pub fn vector_count(&self) -> usize {
        let end = |operand: &Operand| match operand.place {
            Place::Vector(first) => first + operand.words,
            _ => 0,
        };
        self.operands.iter().map(end).max().unwrap_or(0)
    }

    /// The operands of an instruction that takes exactly so many, with no modifier on them.
    pub fn plain_operands<const COUNT: usize>(&self) -> Result<[Operand; COUNT]> {
        ensure!(
            !self.operands.iter().any(Operand::is_modified),
            "an operand has a modifier"
        );
        let operands = self.operands[..].try_into().ok();
        operands.with_context(|| format!("{COUNT} operands were expected"))
    }

    fn take<T>(&mut self, parse: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let mut places = self.modifiers.iter().enumerate();
        let (place, value) = places.find_map(|(place, word)| Some((place, parse(word)?)))?;
        self.modifiers.remove(place);
        Some(value)
    }

    /// Takes a modifier that is one fixed word, such as `glc`.
    pub fn take_flag(&mut self, flag: &str) -> bool {
        self.take(|word| (word == flag).then_some(())).is_some()
    }

    /// Takes a modifier such as `dst_sel:WORD_1` or `vmcnt(0)`, if `parse` understands its value.
    pub fn take_value<T>(&mut self, key: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        self.take(|word| {
            let rest = word.strip_prefix(key)?;
            parse(
                rest.strip_prefix(':')
                    .or_else(|| rest.strip_prefix('(')?.strip_suffix(')'))?,
            )
        })
    }

    pub fn take_number(&mut self, key: &str) -> Option<u64> {
        self.take_value(key, |text| {
            Operand::new(parse_constant(text)?, 1).integer().ok()
        })
    }

    /// Takes a modifier such as `op_sel:[0,1]`.
    pub fn take_bits(&mut self, key: &str) -> Option<Vec<bool>> {
        self.take_value(key, |text| {
            let bits = text.strip_prefix('[')?.strip_suffix(']')?.split(',');
            bits.map(|bit| matches!(bit, "0" | "1").then_some(bit == "1"))
                .collect()
        })
    }

    /// Takes a selection of SDWA, such as `src0_sel:BYTE_2`.
    pub fn take_part(&mut self, key: &str) -> Option<Part> {
        self.take_value(key, |text| match text {
            "DWORD" => Some(Part::WHOLE),
            "WORD_0" | "WORD_1" => Some(Part::half(text == "WORD_1")),
            _ => {
                let byte: u32 = text.strip_prefix("BYTE_")?.parse().ok()?;
                (byte < 4).then(|| Part {
                    shift: 8 * byte,
                    bits: 8,
                })
            }
        })
    }

    /// Takes all modifiers of an instruction that only tunes timing.
    pub fn take_all(&mut self) {
        self.modifiers.clear();
    }

    pub fn ensure_all_understood(&self) -> Result<()> {
        ensure!(
            self.modifiers.is_empty(),
            "`{}` is unknown",
            self.modifiers.join(" ")
        );
        Ok(())
    }
}
