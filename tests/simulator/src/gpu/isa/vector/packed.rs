//! Instructions that work on two values in each lane, or on floats of mixed sizes.

use super::{define, lanewise::Form, value::Half};
use crate::gpu::isa::syntax::{Operand, Part, Place, Statement};
use crate::gpu::isa::{Action, unknown};
use anyhow::Result;

/// A modifier with a bit for each source, or the default if it is absent.
fn take_bits(
    statement: &mut Statement,
    key: &str,
    default: bool,
) -> impl Fn(usize) -> bool + use<> {
    let bits = statement.take_bits(key).unwrap_or_default();
    move |source| bits.get(source).copied().unwrap_or(default)
}

/// A packed instruction is its plain namesake twice: for the low result, and for the high one.
pub fn decode(name: &str, statement: &mut Statement) -> Result<Action> {
    let is_wide = name.ends_with("32");
    let mut operands = statement.operands.clone();
    let name = match name.strip_prefix("fmac_") {
        Some("f16") => {
            operands.extend(operands.first().copied());
            "fma_f16"
        }
        _ => name,
    };
    let mut decode_half = |is_high: bool| {
        let (selection, negation) = if is_high {
            ("op_sel_hi", "neg_hi")
        } else {
            ("op_sel", "neg_lo")
        };
        let reads_high = take_bits(statement, selection, is_high);
        let is_negated = take_bits(statement, negation, false);
        let Some((destination, sources)) = operands.split_first() else {
            return unknown();
        };
        let mut halves = vec![half(destination, is_wide, is_high)];
        halves.extend(sources.iter().enumerate().map(|(index, source)| Operand {
            negate: is_negated(index),
            ..half(source, is_wide, reads_high(index))
        }));
        define(
            name,
            Form {
                keeps_rest: true,
                ..Form::new(halves)
            },
        )
    };
    if name == "mov_b32" {
        return decode_move(statement);
    }
    Ok(decode_half(false)?.together_with(decode_half(true)?))
}

/// `v_pk_mov_b32` takes the low result from its first source, and the high one from its second.
fn decode_move(statement: &mut Statement) -> Result<Action> {
    let [destination, first, second] = statement.plain_operands()?;
    let reads_high = take_bits(statement, "op_sel", false);
    let copy = |index: usize, source: &Operand| {
        let halves = vec![
            half(&destination, true, index == 1),
            half(source, true, reads_high(index)),
        ];
        define("mov_b32", Form::new(halves))
    };
    Ok(copy(0, &first)?.together_with(copy(1, &second)?))
}

/// One of the two values of an operand, which have 32 bits each if it is wide, and else 16.
fn half(operand: &Operand, is_wide: bool, is_high: bool) -> Operand {
    if !is_wide {
        return Operand {
            part: is_high.then_some(Part::half(true)),
            ..*operand
        };
    }
    let place = match operand.place {
        place if !is_high => place,
        Place::Vector(first) => Place::Vector(first + 1),
        Place::Scalar(first) => Place::Scalar(first + 1),
        Place::Integer(value) => Place::Integer(value >> 32),
        Place::Literal(_) | Place::Float(_) | Place::Nothing => Place::Nothing,
    };
    Operand {
        place,
        words: 1,
        ..*operand
    }
}

/// Decodes `v_fma_mix`, for which `op_sel_hi` says that a source has 16 bits, and `op_sel` which.
pub fn decode_mixed(variant: &str, statement: &mut Statement) -> Result<Action> {
    let is_half = take_bits(statement, "op_sel_hi", false);
    let reads_high = take_bits(statement, "op_sel", false);
    let mut form = Form {
        keeps_rest: true,
        ..Form::new(statement.operands.clone())
    };
    for (index, source) in form.operands.iter_mut().skip(1).enumerate() {
        if is_half(index) {
            (source.part, source.widen_half) = (Some(Part::half(reads_high(index))), true);
        }
    }
    let operation = match variant {
        "_f32" => form.ternary(f32::mul_add),
        "lo_f16" | "hi_f16" => {
            form.destination_part = Some(Part::half(variant == "hi_f16"));
            form.ternary(|a: f32, b, c| Half(a.mul_add(b, c)))
        }
        _ => unknown(),
    };
    Ok(operation?.into_action())
}
