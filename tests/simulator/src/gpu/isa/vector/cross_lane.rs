//! Vector instructions for which the number of a lane matters, or that move values between lanes.

use super::define;
use super::lanewise::Form;
use crate::gpu::isa::syntax::{Operand, Place, Statement};
use crate::gpu::isa::{Action, on_registers, scalar::Scalar};
use crate::gpu::wave::{Lanes, Wave, low_bits, merge, split};
use anyhow::Result;

/// Gives `None` for an instruction of another kind.
pub fn decode(name: &str, statement: &Statement) -> Result<Option<Action>> {
    Ok(Some(match name {
        "readlane_b32" => {
            let [to, from, lane] = statement.plain_operands()?;
            let (to, from) = (to.scalar_destination()?, from.vector_register()?);
            let lane = Scalar::new(&lane, 32)?;
            on_registers(move |wave| wave.scalars[to] = wave.vectors[from][chosen(lane, wave)])
        }
        "writelane_b32" => {
            let [to, from, lane] = statement.plain_operands()?;
            let (to, from) = (to.vector_register()?, Scalar::new(&from, 32)?);
            let lane = Scalar::new(&lane, 32)?;
            on_registers(move |wave| {
                let (lane, value) = (chosen(lane, wave), from.read(wave));
                wave.vectors[to][lane] = value as u32;
            })
        }
        "readfirstlane_b32" => {
            let [to, from] = statement.plain_operands()?;
            let (to, from) = (to.scalar_destination()?, from.vector_register()?);
            on_registers(move |wave| {
                let lane = Lanes(wave.exec()).next().unwrap_or(0);
                wave.scalars[to] = wave.vectors[from][lane];
            })
        }
        "swap_b32" => {
            let [a, b] = statement.plain_operands()?;
            let copy = |to, from| define("mov_b32", Form::new(vec![to, from]));
            copy(a, b)?.together_with(copy(b, a)?)
        }
        "mbcnt_lo_u32_b32" => count_lower_lanes(statement, 0)?,
        "mbcnt_hi_u32_b32" => count_lower_lanes(statement, 1)?,
        _ => return Ok(None),
    }))
}

#[inline]
fn chosen(lane: Scalar, wave: &Wave) -> usize {
    lane.read(wave) as usize & (wave.lane_count - 1)
}

/// Adds how many of the lanes below each lane have their bits set in one half of a mask.
fn count_lower_lanes(statement: &Statement, half: usize) -> Result<Action> {
    let [to, mask, addend] = statement.plain_operands()?;
    let (to, mask, addend) = (to.vector_register()?, reader(&mask)?, reader(&addend)?);
    Ok(on_registers(move |wave| {
        for lane in Lanes(wave.exec()) {
            let below = split(low_bits(lane as u32))[half];
            let count = (mask(wave, lane) & below).count_ones();
            wave.vectors[to][lane] = count.wrapping_add(addend(wave, lane));
        }
    }))
}

fn reader(operand: &Operand) -> Result<impl Fn(&Wave, usize) -> u32 + use<>> {
    let (register, scalar) = match operand.place {
        Place::Vector(register) => (Some(register), Scalar::Constant(0)),
        _ => (None, Scalar::new(operand, 32)?),
    };
    Ok(move |wave: &Wave, lane: usize| match register {
        Some(register) => wave.vectors[register][lane],
        None => scalar.read(wave) as u32,
    })
}

/// `ds_bpermute_b32` touches no LDS. Each lane reads the lane that its address names.
pub fn decode_backward_permute(statement: &mut Statement) -> Result<Action> {
    let offset = statement.take_number("offset").unwrap_or(0) as u32;
    let [to, address, from] = statement.plain_operands()?;
    let (to, from) = (to.vector_register()?, from.vector_register()?);
    let address = address.vector_register()?;
    Ok(on_registers(move |wave| {
        let exec = wave.exec();
        let values = wave.vectors[address].map(|address| {
            let lane = address.wrapping_add(offset) as usize / 4 % wave.lane_count;
            if exec >> lane & 1 == 1 {
                wave.vectors[from][lane]
            } else {
                0
            }
        });
        merge(&mut wave.vectors[to], &values, exec);
    }))
}
