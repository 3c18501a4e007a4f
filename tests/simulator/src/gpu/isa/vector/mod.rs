//! Vector instructions, other than those that reach memory.
//!
//! Most apply one function to each lane. `integer` and `float` list those functions, whose types
//! say how the operands are read and written, and `lanewise` makes loops of them.

mod cross_lane;
mod float;
mod float8;
mod integer;
mod lanewise;
mod operands;
mod packed;
mod value;

pub use cross_lane::decode_backward_permute;

use super::syntax::{Operand, Part, Place, Statement};
use super::{Action, comparison::Comparison, unknown};
use crate::gpu::{Processor, wave::VCC};
use anyhow::{Result, ensure};
use lanewise::{Form, Lanewise};
use value::Half;

/// The 16-bit instructions of gfx9 that keep the high half of their destination, as all of RDNA's
/// do.
const KEEP_HIGH_HALF: [&str; 12] = [
    "mad_u16",
    "mad_i16",
    "fma_f16",
    "div_fixup_f16",
    "min3_i16",
    "min3_u16",
    "max3_i16",
    "max3_u16",
    "med3_i16",
    "med3_u16",
    "cvt_pk_fp8_f32",
    "cvt_pk_bf8_f32",
];

pub fn decode(processor: Processor, name: &str, statement: &mut Statement) -> Result<Action> {
    if let Some(action) = cross_lane::decode(name, statement)? {
        return Ok(action);
    }
    if let Some(name) = name.strip_prefix("pk_") {
        return packed::decode(name, statement);
    }
    if let Some(variant) = name.strip_prefix("fma_mix") {
        return packed::decode_mixed(variant, statement);
    }
    Ok(decode_lanewise(processor, name, statement)?.into_action())
}

/// Decodes the two halves of an instruction of RDNA 3 that is written `X :: Y`.
pub fn decode_dual(
    processor: Processor,
    first: &mut Statement,
    second: &mut Statement,
) -> Result<Action> {
    let decode_half = |statement: &mut Statement| {
        let Some(name) = statement.mnemonic.strip_prefix("v_dual_") else {
            return unknown();
        };
        if name == "cndmask_b32" {
            statement.operands.push(Operand::new(Place::Scalar(VCC), 1));
        }
        decode_lanewise(processor, name, statement)
    };
    Ok(decode_half(first)?.together_with(decode_half(second)?))
}

fn decode_lanewise(
    processor: Processor,
    name: &str,
    statement: &mut Statement,
) -> Result<Lanewise> {
    let mut form = Form::new(statement.operands.clone());
    form.keeps_rest = processor.is_rdna() || KEEP_HIGH_HALF.contains(&name);
    take_selections(&mut form, statement)?;
    if statement.take_flag("clamp") {
        return integer::saturating(name, form);
    }
    if name.starts_with("cmpx_") {
        form.sets_exec = true;
        if processor.is_rdna() {
            form.operands.insert(0, Operand::new(Place::Nothing, 1));
        }
    }
    define(name, form)
}

/// Takes the modifiers that select parts of registers: those of SDWA, and `op_sel`.
fn take_selections(form: &mut Form, statement: &mut Statement) -> Result<()> {
    form.source_parts[0] = statement.take_part("src0_sel");
    form.source_parts[1] = statement.take_part("src1_sel");
    form.destination_part = statement.take_part("dst_sel");
    if statement.take_flag("dst_unused:UNUSED_PAD") {
        form.keeps_rest = false;
    } else if statement.take_flag("dst_unused:UNUSED_PRESERVE") {
        form.keeps_rest = true;
    }
    if let Some(bits) = statement.take_bits("op_sel")
        && let Some((&destination, sources)) = bits.split_last()
    {
        ensure!(
            sources.len() <= form.source_parts.len(),
            "`op_sel` is too long"
        );
        for (part, &is_high) in form.source_parts.iter_mut().zip(sources) {
            *part = is_high.then_some(Part::half(true));
        }
        if destination {
            (form.destination_part, form.keeps_rest) = (Some(Part::half(true)), true);
        }
    }
    Ok(())
}

fn define(name: &str, form: Form) -> Result<Lanewise> {
    let words: Vec<&str> = name.split('_').collect();
    match words[..] {
        ["cmp" | "cmpx", "class", kind] => float::classify(kind, form),
        ["cmp" | "cmpx", condition, kind] => compare(Comparison::named(condition)?, kind, form),
        _ if words
            .iter()
            .any(|word| matches!(*word, "f16" | "f32" | "f64")) =>
        {
            float::define(name, form)
        }
        _ => integer::define(name, form),
    }
}

fn compare(comparison: Comparison, kind: &str, form: Form) -> Result<Lanewise> {
    match kind {
        "u16" => form.binary(move |a: u16, b| comparison.holds(a, b)),
        "i16" => form.binary(move |a: i16, b| comparison.holds(a, b)),
        "u32" => form.binary(move |a: u32, b| comparison.holds(a, b)),
        "i32" => form.binary(move |a: i32, b| comparison.holds(a, b)),
        "u64" => form.binary(move |a: u64, b| comparison.holds(a, b)),
        "i64" => form.binary(move |a: i64, b| comparison.holds(a, b)),
        "f16" => form.binary(move |a: Half, b| comparison.holds(a, b)),
        "f32" => form.binary(move |a: f32, b| comparison.holds(a, b)),
        "f64" => form.binary(move |a: f64, b| comparison.holds(a, b)),
        _ => unknown(),
    }
}
