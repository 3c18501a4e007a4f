//! The 8-bit floats of gfx942. They have no infinity, and the bits of -0 are their only NaN.

const SIGN: u8 = 0x80;
const NAN: u8 = SIGN;

#[derive(Clone, Copy)]
pub struct Float8 {
    fraction_bits: i32,
    bias: i32,
}

impl Float8 {
    const FP8: Self = Self {
        fraction_bits: 3,
        bias: 8,
    };
    const BF8: Self = Self {
        fraction_bits: 2,
        bias: 16,
    };

    pub fn named_in(mnemonic: &str) -> Self {
        if mnemonic.contains("bf8") {
            Self::BF8
        } else {
            Self::FP8
        }
    }

    /// The distance between neighbours that have this biased exponent.
    fn unit(self, exponent: i32) -> f32 {
        2f32.powi(exponent - self.bias - self.fraction_bits)
    }

    pub fn widen(self, bits: u8) -> f32 {
        if bits == NAN {
            return f32::NAN;
        }
        let magnitude = i32::from(bits & !SIGN);
        // Denormals are spaced like the numbers with the exponent 1.
        let exponent = (magnitude >> self.fraction_bits).max(1);
        let units = magnitude - ((exponent - 1) << self.fraction_bits);
        let value = units as f32 * self.unit(exponent);
        if bits & SIGN == 0 { value } else { -value }
    }

    /// Rounds to nearest, with ties to even. What is too large becomes NaN.
    pub fn narrow(self, value: f32) -> u8 {
        if !value.is_finite() {
            return NAN;
        }
        let unbiased = (value.abs().to_bits() >> 23) as i32 - 127;
        let exponent = (unbiased + self.bias).max(1);
        let units = (value.abs() / self.unit(exponent)).round_ties_even() as i32;
        match ((exponent - 1) << self.fraction_bits) + units {
            0 => 0,
            0x80.. => NAN,
            magnitude if value < 0.0 => SIGN | magnitude as u8,
            magnitude => magnitude as u8,
        }
    }
}
