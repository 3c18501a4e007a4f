//! Atomic operations on global memory and LDS.

use super::syntax::{Operand, Place, Statement};
use super::transfer::{Addressing, Family};
use super::{Action, Flow, unknown};
use crate::gpu::wave::{Lanes, MAX_LANES, Wave, join, split};
use crate::gpu::{Processor, memory::Access};
use anyhow::{Result, bail, ensure};

/// Gives the new value from the old one, the data, and the value that a swap compares with.
type Operation = fn(u64, u64, u64) -> u64;

fn operation(verb: &str, kind: &str) -> Result<Operation> {
    Ok(match (verb, kind) {
        ("add", "f32") => |old, data, _| {
            (f32::from_bits(old as u32) + f32::from_bits(data as u32))
                .to_bits()
                .into()
        },
        ("add", "f64") => |old, data, _| (f64::from_bits(old) + f64::from_bits(data)).to_bits(),
        (_, "f32" | "f64") => unknown()?,
        ("add", _) => |old, data, _| old.wrapping_add(data),
        ("sub", _) => |old, data, _| old.wrapping_sub(data),
        ("and", _) => |old, data, _| old & data,
        ("or", _) => |old, data, _| old | data,
        ("xor", _) => |old, data, _| old ^ data,
        ("inc", _) => |old, limit, _| if old >= limit { 0 } else { old + 1 },
        ("dec", _) => |old, limit, _| {
            if old == 0 || old > limit {
                limit
            } else {
                old - 1
            }
        },
        ("smin", "b32") | ("min", "i32") => |old, data, _| (old as i32).min(data as i32) as u64,
        ("smax", "b32") | ("max", "i32") => |old, data, _| (old as i32).max(data as i32) as u64,
        ("smin", _) | ("min", "i64") => |old, data, _| (old as i64).min(data as i64) as u64,
        ("smax", _) | ("max", "i64") => |old, data, _| (old as i64).max(data as i64) as u64,
        ("umin" | "min", _) => |old, data, _| old.min(data),
        ("umax" | "max", _) => |old, data, _| old.max(data),
        ("swap" | "wrxchg" | "storexchg", _) => |_, data, _| data,
        ("cmpswap" | "cmpst" | "cmpstore", _) => {
            |old, data, expected| if old == expected { data } else { old }
        }
        _ => unknown()?,
    })
}

pub fn decode(
    processor: Processor,
    family: Family,
    name: &str,
    statement: &mut Statement,
) -> Result<Action> {
    let words: Vec<&str> = name.split('_').collect();
    let (verb, kind, has_result) = match (family, &words[..]) {
        (Family::Ds, &[verb, kind]) => (verb, kind, false),
        (Family::Ds, &[verb, "rtn", kind]) => (verb, kind, true),
        (Family::Flat | Family::Global, &["atomic", verb, ref kind @ ..]) => {
            let kind = match kind {
                [] => "b32",
                ["x2"] => "b64",
                [kind] => kind,
                _ => unknown()?,
            };
            (
                verb,
                kind,
                statement.take_flag("glc") || statement.take_flag("sc0"),
            )
        }
        _ => unknown()?,
    };
    let words = match kind {
        "b32" | "u32" | "i32" | "f32" => 1,
        "b64" | "u64" | "i64" | "f64" => 2,
        _ => unknown()?,
    };
    let operation = operation(verb, kind)?;

    let (addressing, mut operands) = Addressing::decode(processor, family, has_result, statement)?;
    // A comparing swap of global memory has both of its values in one operand.
    if let ("cmpswap", Some(both)) = (verb, operands.last_mut()) {
        both.words /= 2;
        let second = Operand::new(
            Place::Vector(both.vector_register()? + both.words),
            both.words,
        );
        operands.push(second);
    }
    ensure!(
        operands.iter().all(|each| each.words == words),
        "an operand has the wrong size"
    );
    let registers = operands
        .iter()
        .map(Operand::vector_register)
        .collect::<Result<Vec<_>>>()?;
    let result = registers.first().copied().filter(|_| has_result);
    let (data, expected) = match (verb, registers.get(has_result.into()..)) {
        ("cmpst", Some(&[expected, data])) => (data, expected),
        ("cmpswap" | "cmpstore", Some(&[data, expected])) => (data, expected),
        (_, Some(&[data])) => (data, data),
        _ => bail!("the number of operands is wrong"),
    };

    Ok(Box::new(move |wave, memory| {
        let addresses = addressing.issue(wave)?;
        let access = Access::new(&addresses, wave.exec(), 4 * words);
        let change = |wave: &Wave, lane: usize, old| {
            let value = |first: usize| {
                let high = if words == 2 {
                    wave.vectors[first + 1][lane]
                } else {
                    0
                };
                join(wave.vectors[first][lane], high)
            };
            operation(old, value(data), value(expected))
        };
        let mut old_values = [0; MAX_LANES];
        memory.update(wave, &access, change, &mut old_values)?;
        if let Some(first) = result {
            for lane in Lanes(access.lanes) {
                for (word, value) in split(old_values[lane]).into_iter().take(words).enumerate() {
                    wave.vectors[first + word][lane] = value;
                }
            }
        }
        Ok(Flow::Continue)
    }))
}
