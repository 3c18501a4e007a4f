//! The types that vector instructions compute with, and how they lie in registers.

use crate::gpu::wave::{join, split};
use half::f16;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// An operand that the instruction does not have.
    Absent,
    /// A lane's bit in a mask.
    Bit,
    Integer16,
    Float16,
    /// An integer or a float of 32 bits.
    Word,
    Integer64,
    Float64,
}

impl Kind {
    pub const fn words(self) -> usize {
        match self {
            Self::Absent => 0,
            Self::Integer64 | Self::Float64 => 2,
            _ => 1,
        }
    }

    pub fn is_16_bits(self) -> bool {
        matches!(self, Self::Integer16 | Self::Float16)
    }
}

pub trait Input: Copy + 'static {
    const KIND: Kind;
    fn from_words(low: u32, high: u32) -> Self;
}

/// What an instruction gives for a lane: a value, a bit for a mask, or both.
pub trait Output: Copy + 'static {
    const KIND: Kind;
    const HAS_BIT: bool = false;
    fn words(self) -> [u32; 2];
    fn bit(self) -> bool {
        false
    }
}

/// A 16-bit float, which is rounded when it is written. A sum or a product that is rounded to 32
/// bits first still comes out right.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Half(pub f32);

impl Half {
    #[inline]
    pub fn from_bits(bits: u32) -> Self {
        Self(f16::from_bits(bits as u16).to_f32_const())
    }

    #[inline]
    pub fn to_bits(self) -> u32 {
        f16::from_f32_const(self.0).to_bits().into()
    }

    /// Keeps in the last bit whether anything was lost, so that the second rounding sees no false
    /// tie.
    pub fn from_f64(value: f64) -> Self {
        let lost_bits = (1 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS)) - 1;
        let sticky = if value.to_bits() & lost_bits == 0 {
            0
        } else {
            lost_bits + 1
        };
        Self(f64::from_bits(value.to_bits() & !lost_bits | sticky) as f32)
    }
}

macro_rules! value {
    (
        $type:ty, $kind:ident,
        |$low:ident, $high:pat_param| $read:expr,
        |$value:ident| $write:expr
    ) => {
        impl Input for $type {
            const KIND: Kind = Kind::$kind;
            #[inline]
            fn from_words($low: u32, $high: u32) -> Self {
                $read
            }
        }

        impl Output for $type {
            const KIND: Kind = Kind::$kind;
            #[inline]
            fn words(self) -> [u32; 2] {
                let $value = self;
                $write
            }
        }
    };
}

value!(u16, Integer16, |low, _| low as u16, |x| [x.into(), 0]);
value!(i16, Integer16, |low, _| low as i16, |x| [
    (x as u16).into(),
    0
]);
value!(Half, Float16, |low, _| Half::from_bits(low), |x| [
    x.to_bits(),
    0
]);
value!(u32, Word, |low, _| low, |x| [x, 0]);
value!(i32, Word, |low, _| low as i32, |x| [x as u32, 0]);
value!(f32, Word, |low, _| f32::from_bits(low), |x| [
    x.to_bits(),
    0
]);
value!(u64, Integer64, |low, high| join(low, high), |x| split(x));
value!(i64, Integer64, |low, high| join(low, high) as i64, |x| {
    split(x as u64)
});
value!(
    f64,
    Float64,
    |low, high| f64::from_bits(join(low, high)),
    |x| split(x.to_bits())
);

impl Input for () {
    const KIND: Kind = Kind::Absent;
    #[inline]
    fn from_words(_: u32, _: u32) {}
}

impl Input for bool {
    const KIND: Kind = Kind::Bit;
    #[inline]
    fn from_words(low: u32, _: u32) -> Self {
        low != 0
    }
}

impl Output for bool {
    const KIND: Kind = Kind::Absent;
    const HAS_BIT: bool = true;
    #[inline]
    fn words(self) -> [u32; 2] {
        [0; 2]
    }
    #[inline]
    fn bit(self) -> bool {
        self
    }
}

/// A result with its carry.
impl<T: Output> Output for (T, bool) {
    const KIND: Kind = T::KIND;
    const HAS_BIT: bool = true;
    #[inline]
    fn words(self) -> [u32; 2] {
        self.0.words()
    }
    #[inline]
    fn bit(self) -> bool {
        self.1
    }
}
