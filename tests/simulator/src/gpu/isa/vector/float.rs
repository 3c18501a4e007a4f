//! What the vector instructions on floats compute for each lane.
//!
//! Where the hardware only approximates, as for a reciprocal, the result here is the nearest float.

use super::lanewise::{Form, Lanewise};
use super::{float8::Float8, value::Half};
use crate::gpu::{isa::unknown, wave::join};
use anyhow::Result;
use std::num::FpCategory;

pub fn define(name: &str, form: Form) -> Result<Lanewise> {
    match name {
        "add_f16" => form.binary(|Half(a), Half(b)| Half(a + b)),
        "sub_f16" => form.binary(|Half(a), Half(b)| Half(a - b)),
        "subrev_f16" => form.binary(|Half(a), Half(b)| Half(b - a)),
        "mul_f16" => form.binary(|Half(a), Half(b)| Half(a * b)),
        "fma_f16" | "fmamk_f16" | "fmaak_f16" => form.ternary(fused_half),
        "fmac_f16" => form.accumulating().ternary(fused_half),
        "min_f16" => form.binary(|Half(a), Half(b)| Half(min(a, b))),
        "max_f16" => form.binary(|Half(a), Half(b)| Half(max(a, b))),
        "rcp_f16" => form.unary(|Half(a)| Half(a.recip())),
        "pack_b32_f16" => form.binary(|low: Half, high: Half| low.to_bits() | high.to_bits() << 16),

        "add_f32" => form.binary(|a: f32, b: f32| a + b),
        "sub_f32" => form.binary(|a: f32, b: f32| a - b),
        "subrev_f32" => form.binary(|a: f32, b: f32| b - a),
        "mul_f32" => form.binary(|a: f32, b: f32| a * b),
        "fma_f32" | "fmamk_f32" | "fmaak_f32" => form.ternary(f32::mul_add),
        "fmac_f32" => form.accumulating().ternary(f32::mul_add),
        "mad_f32" | "madmk_f32" | "madak_f32" => form.ternary(unfused),
        "mac_f32" => form.accumulating().ternary(unfused),
        "min_f32" => form.binary(min::<f32>),
        "max_f32" => form.binary(max::<f32>),
        "min3_f32" => form.ternary(|a: f32, b, c| min(min(a, b), c)),
        "max3_f32" => form.ternary(|a: f32, b, c| max(max(a, b), c)),
        "minmax_f32" => form.ternary(|a: f32, b, c| max(min(a, b), c)),
        "maxmin_f32" => form.ternary(|a: f32, b, c| min(max(a, b), c)),
        "med3_f32" => form.ternary(median),
        "rcp_f32" | "rcp_iflag_f32" => form.unary(f32::recip),
        "sqrt_f32" => form.unary(f32::sqrt),
        "rsq_f32" => form.unary(|a: f32| a.sqrt().recip()),
        "exp_f32" => form.unary(f32::exp2),
        "log_f32" => form.unary(f32::log2),
        "trunc_f32" => form.unary(f32::trunc),
        "floor_f32" => form.unary(f32::floor),
        "ceil_f32" => form.unary(f32::ceil),
        "rndne_f32" => form.unary(f32::round_ties_even),
        "ldexp_f32" => form.binary(|a: f32, exponent| scale(a.into(), exponent) as f32),

        "add_f64" => form.binary(|a: f64, b: f64| a + b),
        "mul_f64" => form.binary(|a: f64, b: f64| a * b),
        "fma_f64" => form.ternary(f64::mul_add),
        "fmac_f64" => form.accumulating().ternary(f64::mul_add),
        "min_f64" => form.binary(min::<f64>),
        "max_f64" => form.binary(max::<f64>),
        "rcp_f64" => form.unary(f64::recip),
        "rsq_f64" => form.unary(|a: f64| a.sqrt().recip()),
        "trunc_f64" => form.unary(f64::trunc),
        "floor_f64" => form.unary(f64::floor),
        "ceil_f64" => form.unary(f64::ceil),
        "rndne_f64" => form.unary(f64::round_ties_even),
        "ldexp_f64" => form.binary(scale),

        // These three occur only as the steps of a division, which scale the operands, refine the
        // quotient and mend special cases. The whole gives the nearest float. So the first two
        // steps do not scale here, and the last one divides.
        "div_scale_f32" => form.ternary(|a: f32, _: f32, _: f32| (a, false)),
        "div_scale_f64" => form.ternary(|a: f64, _: f64, _: f64| (a, false)),
        "div_fmas_f32" => form.ternary(f32::mul_add),
        "div_fmas_f64" => form.ternary(f64::mul_add),
        "div_fixup_f16" => form.ternary(|_: Half, Half(divisor), Half(a)| Half(a / divisor)),
        "div_fixup_f32" => form.ternary(|_: f32, divisor: f32, a: f32| a / divisor),
        "div_fixup_f64" => form.ternary(|_: f64, divisor: f64, a: f64| a / divisor),

        _ => match name.strip_prefix("cvt_") {
            Some(types) => convert(types, form),
            None => unknown(),
        },
    }
}

/// A conversion to an integer saturates, and makes zero of a NaN, as Rust's `as` does.
fn convert(types: &str, form: Form) -> Result<Lanewise> {
    match types {
        "f16_f32" => form.unary(Half),
        "f16_u16" => form.unary(|a: u16| Half(a.into())),
        "f16_i16" => form.unary(|a: i16| Half(a.into())),
        "u16_f16" => form.unary(|Half(a)| a as u16),
        "i16_f16" => form.unary(|Half(a)| a as i16),
        "f32_f16" => form.unary(|Half(a)| a),
        "f32_f64" => form.unary(|a: f64| a as f32),
        "f32_u32" => form.unary(|a: u32| a as f32),
        "f32_i32" => form.unary(|a: i32| a as f32),
        "u32_f32" => form.unary(|a: f32| a as u32),
        "i32_f32" => form.unary(|a: f32| a as i32),
        "f64_f32" => form.unary(|a: f32| f64::from(a)),
        "f64_u32" => form.unary(|a: u32| f64::from(a)),
        "f64_i32" => form.unary(|a: i32| f64::from(a)),
        "u32_f64" => form.unary(|a: f64| a as u32),
        "i32_f64" => form.unary(|a: f64| a as i32),
        "f32_ubyte0" | "f32_ubyte1" | "f32_ubyte2" | "f32_ubyte3" => {
            let byte: u32 = types.trim_start_matches("f32_ubyte").parse()?;
            form.unary(move |a: u32| f32::from((a >> (8 * byte)) as u8))
        }
        "f32_fp8" | "f32_bf8" => {
            let format = Float8::named_in(types);
            form.unary(move |a: u32| format.widen(a as u8))
        }
        "pk_f32_fp8" | "pk_f32_bf8" => {
            let format = Float8::named_in(types);
            form.unary(move |both: u16| {
                let [low, high] = both.to_le_bytes().map(|byte| format.widen(byte).to_bits());
                join(low, high)
            })
        }
        "pk_fp8_f32" | "pk_bf8_f32" => {
            let format = Float8::named_in(types);
            form.binary(move |low, high| {
                u16::from_le_bytes([format.narrow(low), format.narrow(high)])
            })
        }
        _ => unknown(),
    }
}

/// `v_cmp_class`, whose second source has a bit for each class of float that passes.
pub fn classify(kind: &str, form: Form) -> Result<Lanewise> {
    let passes = |category, is_negative: bool, is_quiet: bool, classes: u32| {
        let distance_from_zero = match category {
            FpCategory::Nan => return classes >> u32::from(is_quiet) & 1 == 1,
            FpCategory::Zero => 0,
            FpCategory::Subnormal => 1,
            FpCategory::Normal => 2,
            FpCategory::Infinite => 3,
        };
        let class = if is_negative {
            5 - distance_from_zero
        } else {
            6 + distance_from_zero
        };
        classes >> class & 1 == 1
    };
    match kind {
        "f32" => form.binary(move |a: f32, classes| {
            passes(
                a.classify(),
                a.is_sign_negative(),
                a.to_bits() >> 22 & 1 == 1,
                classes,
            )
        }),
        "f64" => form.binary(move |a: f64, classes| {
            passes(
                a.classify(),
                a.is_sign_negative(),
                a.to_bits() >> 51 & 1 == 1,
                classes,
            )
        }),
        _ => unknown(),
    }
}

fn fused_half(Half(a): Half, Half(b): Half, Half(c): Half) -> Half {
    Half::from_f64(f64::from(a) * f64::from(b) + f64::from(c))
}

/// `v_mad_f32` rounds twice, and has no denormals.
#[inline]
fn unfused(a: f32, b: f32, c: f32) -> f32 {
    let flush = |x: f32| {
        if x.is_subnormal() {
            0f32.copysign(x)
        } else {
            x
        }
    };
    flush(flush(flush(a) * flush(b)) + flush(c))
}

/// A NaN loses against a number, and -0 is less than +0.
#[inline]
fn min<T: Into<f64> + Copy>(a: T, b: T) -> T {
    let (x, y): (f64, f64) = (a.into(), b.into());
    if y.is_nan() || x < y || (x == y && x.is_sign_negative()) {
        a
    } else {
        b
    }
}

#[inline]
fn max<T: Into<f64> + Copy>(a: T, b: T) -> T {
    let (x, y): (f64, f64) = (a.into(), b.into());
    if y.is_nan() || x > y || (x == y && x.is_sign_positive()) {
        a
    } else {
        b
    }
}

fn median(a: f32, b: f32, c: f32) -> f32 {
    if a.is_nan() || b.is_nan() || c.is_nan() {
        min(min(a, b), c)
    } else {
        min(max(c, min(a, b)), max(a, b))
    }
}

fn scale(value: f64, exponent: i32) -> f64 {
    unsafe extern "C" {
        safe fn ldexp(value: f64, exponent: i32) -> f64;
    }
    ldexp(value, exponent)
}
