//! What the vector instructions on integers and bits compute for each lane.

use super::lanewise::{Form, Lanewise};
use crate::gpu::{isa::unknown, wave::join};
use anyhow::{Result, bail};

pub fn define(name: &str, form: Form) -> Result<Lanewise> {
    match name {
        "mov_b32" | "accvgpr_read_b32" | "accvgpr_write_b32" | "accvgpr_mov_b32" => {
            form.unary(|a: u32| a)
        }
        "mov_b16" => form.unary(|a: u16| a),
        "mov_b64" => form.unary(|a: u64| a),
        "cndmask_b32" => form.ternary(|a: u32, b: u32, second: bool| if second { b } else { a }),
        "cndmask_b16" => form.ternary(|a: u16, b: u16, second: bool| if second { b } else { a }),

        "add_u32" | "add_nc_u32" | "add_i32" | "add_nc_i32" => form.binary(u32::wrapping_add),
        "sub_u32" | "sub_nc_u32" | "sub_i32" | "sub_nc_i32" => form.binary(u32::wrapping_sub),
        "subrev_u32" | "subrev_nc_u32" => form.binary(|a: u32, b: u32| b.wrapping_sub(a)),
        "add3_u32" => form.ternary(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
        "xad_u32" => form.ternary(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
        "add_co_u32" => form.binary(|a, b| add_with_carry(a, b, false)),
        "sub_co_u32" => form.binary(|a, b| subtract_with_borrow(a, b, false)),
        "subrev_co_u32" => form.binary(|a, b| subtract_with_borrow(b, a, false)),
        "addc_co_u32" | "add_co_ci_u32" => form.ternary(add_with_carry),
        "subb_co_u32" | "sub_co_ci_u32" => form.ternary(subtract_with_borrow),
        "subbrev_co_u32" | "subrev_co_ci_u32" => {
            form.ternary(|a, b, borrow| subtract_with_borrow(b, a, borrow))
        }
        "add_u16" | "add_nc_u16" | "add_i16" | "add_nc_i16" => form.binary(u16::wrapping_add),
        "sub_u16" | "sub_nc_u16" | "sub_i16" | "sub_nc_i16" => form.binary(u16::wrapping_sub),
        "subrev_u16" => form.binary(|a: u16, b: u16| b.wrapping_sub(a)),

        "mul_lo_u16" => form.binary(u16::wrapping_mul),
        "mad_u16" | "mad_i16" | "mad_legacy_u16" | "mad_legacy_i16" => {
            form.ternary(|a: u16, b: u16, c: u16| a.wrapping_mul(b).wrapping_add(c))
        }
        "mad_u32_u16" => {
            form.ternary(|a: u16, b: u16, c: u32| (u32::from(a) * u32::from(b)).wrapping_add(c))
        }
        "mul_lo_u32" => form.binary(u32::wrapping_mul),
        "mul_hi_u32" => form.binary(|a, b| (product(a, b) >> 32) as u32),
        "mul_hi_i32" => form.binary(|a, b| (signed_product(a, b) >> 32) as i32),
        "mul_u32_u24" => form.binary(|a, b| product24(a, b) as u32),
        "mul_i32_i24" => form.binary(|a, b| signed_product24(a, b) as i32),
        "mul_hi_u32_u24" => form.binary(|a, b| (product24(a, b) >> 32) as u32),
        "mul_hi_i32_i24" => form.binary(|a, b| (signed_product24(a, b) >> 32) as i32),
        "mad_u32_u24" => form.ternary(|a, b, c: u32| c.wrapping_add(product24(a, b) as u32)),
        "mad_i32_i24" => form.ternary(|a, b, c: i32| c.wrapping_add(signed_product24(a, b) as i32)),
        "mad_u64_u32" => form.ternary(|a, b, c: u64| product(a, b).overflowing_add(c)),
        "mad_i64_i32" => form.ternary(|a, b, c: i64| {
            // The mask takes the 65th bit of the sum, which is its sign.
            let sum = i128::from(signed_product(a, b)) + i128::from(c);
            (sum as i64, sum < 0)
        }),

        "min_u16" => form.binary(u16::min),
        "min_i16" => form.binary(i16::min),
        "min_u32" => form.binary(u32::min),
        "min_i32" => form.binary(i32::min),
        "max_u16" => form.binary(u16::max),
        "max_i16" => form.binary(i16::max),
        "max_u32" => form.binary(u32::max),
        "max_i32" => form.binary(i32::max),
        "min3_u16" => form.ternary(min3::<u16>),
        "min3_i16" => form.ternary(min3::<i16>),
        "min3_u32" => form.ternary(min3::<u32>),
        "min3_i32" => form.ternary(min3::<i32>),
        "max3_u16" => form.ternary(max3::<u16>),
        "max3_i16" => form.ternary(max3::<i16>),
        "max3_u32" => form.ternary(max3::<u32>),
        "max3_i32" => form.ternary(max3::<i32>),
        "med3_u16" => form.ternary(median::<u16>),
        "med3_i16" => form.ternary(median::<i16>),
        "med3_u32" => form.ternary(median::<u32>),
        "med3_i32" => form.ternary(median::<i32>),
        "minmax_u32" => form.ternary(|a: u32, b, c| a.min(b).max(c)),
        "minmax_i32" => form.ternary(|a: i32, b, c| a.min(b).max(c)),
        "maxmin_u32" => form.ternary(|a: u32, b, c| a.max(b).min(c)),
        "maxmin_i32" => form.ternary(|a: i32, b, c| a.max(b).min(c)),

        "not_b32" => form.unary(|a: u32| !a),
        "and_b32" => form.binary(|a: u32, b: u32| a & b),
        "or_b32" => form.binary(|a: u32, b: u32| a | b),
        "xor_b32" => form.binary(|a: u32, b: u32| a ^ b),
        "xnor_b32" => form.binary(|a: u32, b: u32| !(a ^ b)),
        "not_b16" => form.unary(|a: u16| !a),
        "and_b16" => form.binary(|a: u16, b: u16| a & b),
        "or_b16" => form.binary(|a: u16, b: u16| a | b),
        "xor_b16" => form.binary(|a: u16, b: u16| a ^ b),
        "or3_b32" => form.ternary(|a: u32, b: u32, c: u32| a | b | c),
        "xor3_b32" => form.ternary(|a: u32, b: u32, c: u32| a ^ b ^ c),
        "and_or_b32" => form.ternary(|a: u32, b: u32, c: u32| a & b | c),

        // A shift takes its amount modulo the width, as Rust's wrapping shifts do.
        "lshlrev_b16" => form.binary(|by: u16, a: u16| a.wrapping_shl(by.into())),
        "lshrrev_b16" => form.binary(|by: u16, a: u16| a.wrapping_shr(by.into())),
        "ashrrev_i16" => form.binary(|by: u16, a: i16| a.wrapping_shr(by.into())),
        "lshlrev_b32" => form.binary(|by, a: u32| a.wrapping_shl(by)),
        "lshrrev_b32" => form.binary(|by, a: u32| a.wrapping_shr(by)),
        "ashrrev_i32" => form.binary(|by, a: i32| a.wrapping_shr(by)),
        "lshlrev_b64" => form.binary(|by, a: u64| a.wrapping_shl(by)),
        "lshrrev_b64" => form.binary(|by, a: u64| a.wrapping_shr(by)),
        "ashrrev_i64" => form.binary(|by, a: i64| a.wrapping_shr(by)),
        "lshl_or_b32" => form.ternary(|a: u32, by, c: u32| a.wrapping_shl(by) | c),
        "lshl_add_u32" => form.ternary(|a: u32, by, c| a.wrapping_shl(by).wrapping_add(c)),
        "lshl_add_u64" => form.ternary(|a: u64, by: u32, c| (a << (by & 7)).wrapping_add(c)),
        "add_lshl_u32" => form.ternary(|a: u32, b, by| a.wrapping_add(b).wrapping_shl(by)),
        "alignbit_b32" => form.ternary(|high, low, by: u32| (join(low, high) >> (by & 31)) as u32),
        "alignbyte_b32" => {
            form.ternary(|high, low, by: u32| (join(low, high) >> (8 * (by & 3))) as u32)
        }

        "bfe_u32" => form.ternary(|a: u32, first, width| a.wrapping_shr(first) & ones(width)),
        "bfe_i32" => form.ternary(|a: i32, first, width: u32| match width & 31 {
            0 => 0,
            width => a.wrapping_shr(first) << (32 - width) >> (32 - width),
        }),
        "bfi_b32" => form.ternary(|mask: u32, a: u32, b: u32| mask & a | !mask & b),
        "bfm_b32" => form.binary(|width, first| ones(width).wrapping_shl(first)),
        "bfrev_b32" => form.unary(u32::reverse_bits),
        "bcnt_u32_b32" => form.binary(|a: u32, b| a.count_ones().wrapping_add(b)),
        "ffbh_u32" | "clz_i32_u32" => form.unary(first_set_from_top),
        "ffbh_i32" | "cls_i32" => form.unary(|a: i32| first_set_from_top((a ^ a >> 31) as u32)),
        "ffbl_b32" | "ctz_i32_b32" => form.unary(|a: u32| first_set_from_top(a.reverse_bits())),
        "perm_b32" => form.ternary(permute_bytes),
        _ => unknown(),
    }
}

/// The instructions with the modifier `clamp`.
pub fn saturating(name: &str, form: Form) -> Result<Lanewise> {
    match name {
        "add_u32" | "add_nc_u32" => form.binary(u32::saturating_add),
        "sub_u32" | "sub_nc_u32" => form.binary(u32::saturating_sub),
        "add_i32" | "add_nc_i32" => form.binary(i32::saturating_add),
        "sub_i32" | "sub_nc_i32" => form.binary(i32::saturating_sub),
        "add_u16" | "add_nc_u16" => form.binary(u16::saturating_add),
        "sub_u16" | "sub_nc_u16" => form.binary(u16::saturating_sub),
        _ => bail!("`clamp` is unknown"),
    }
}

#[inline]
fn add_with_carry(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let sum = a.wrapping_add(b).wrapping_add(carry.into());
    (sum, (sum < a) | (carry & (sum == a)))
}

#[inline]
fn subtract_with_borrow(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    (
        a.wrapping_sub(b).wrapping_sub(borrow.into()),
        (a < b) | (borrow & (a == b)),
    )
}

#[inline]
fn product(a: u32, b: u32) -> u64 {
    u64::from(a) * u64::from(b)
}

#[inline]
fn signed_product(a: i32, b: i32) -> i64 {
    i64::from(a) * i64::from(b)
}

#[inline]
fn product24(a: u32, b: u32) -> u64 {
    product(a & 0xff_ffff, b & 0xff_ffff)
}

#[inline]
fn signed_product24(a: i32, b: i32) -> i64 {
    signed_product(a << 8 >> 8, b << 8 >> 8)
}

fn min3<T: Ord>(a: T, b: T, c: T) -> T {
    a.min(b).min(c)
}

fn max3<T: Ord>(a: T, b: T, c: T) -> T {
    a.max(b).max(c)
}

fn median<T: Ord + Copy>(a: T, b: T, c: T) -> T {
    c.max(a.min(b)).min(a.max(b))
}

/// A mask of so many bits, modulo 32.
#[inline]
fn ones(width: u32) -> u32 {
    !u32::MAX.wrapping_shl(width)
}

#[inline]
fn first_set_from_top(bits: u32) -> u32 {
    if bits == 0 {
        u32::MAX
    } else {
        bits.leading_zeros()
    }
}

#[inline]
fn permute_bytes(high: u32, low: u32, selectors: u32) -> u32 {
    let bytes = join(low, high).to_le_bytes();
    u32::from_le_bytes(
        selectors
            .to_le_bytes()
            .map(|selector| match usize::from(selector) {
                byte @ 0..8 => bytes[byte],
                // The sign of one of the four halves
                half @ 8..12 => (bytes[2 * (half - 8) + 1] as i8 >> 7) as u8,
                12 => 0,
                _ => 0xff,
            }),
    )
}
