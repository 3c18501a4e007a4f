//! Jumps, waits, barriers, and instructions that speak to parts of a GPU that are not simulated.

use super::syntax::Statement;
use super::{Action, Flow, on_registers, scalar::Scalar};
use crate::gpu::Processor;
use crate::gpu::wave::{FLAT_SCRATCH, VCC, Wave};
use anyhow::{Result, bail, ensure};
use std::sync::atomic::{Ordering, fence};

/// The real-time counter runs at 100 MHz.
const NANOSECONDS_PER_TICK: u128 = 10;

/// Gives `None` for an instruction of another kind.
pub fn decode(processor: Processor, statement: &mut Statement) -> Result<Option<Action>> {
    let mnemonic = statement.mnemonic;
    Ok(Some(match mnemonic {
        "s_branch" => branch(statement, |_| true)?,
        "s_cbranch_scc0" => branch(statement, |wave| !wave.scc)?,
        "s_cbranch_scc1" => branch(statement, |wave| wave.scc)?,
        "s_cbranch_vccz" => branch(statement, |wave| wave.mask(VCC) == 0)?,
        "s_cbranch_vccnz" => branch(statement, |wave| wave.mask(VCC) != 0)?,
        "s_cbranch_execz" => branch(statement, |wave| wave.exec() == 0)?,
        "s_cbranch_execnz" => branch(statement, |wave| wave.exec() != 0)?,
        "s_getpc_b64" => set_pair(statement, |wave| wave.pc)?,
        "s_setpc_b64" => {
            let [target] = statement.plain_operands()?;
            let target = Scalar::new(&target, 64)?;
            on_registers(move |wave| wave.pc = target.read(wave))
        }
        "s_swappc_b64" => {
            let [link, target] = statement.plain_operands()?;
            let (link, target) = (link.scalar_destination()?, Scalar::new(&target, 64)?);
            on_registers(move |wave| {
                let back = wave.pc;
                wave.pc = target.read(wave);
                wave.set_pair(link, back);
            })
        }

        "s_waitcnt" => {
            // Loads complete at once, and RDNA counts its stores apart.
            statement.take_number("lgkmcnt");
            statement.take_number("expcnt");
            let [] = statement.plain_operands()?;
            match statement.take_number("vmcnt") {
                Some(outstanding) if !processor.is_rdna() => wait(outstanding, Flow::Continue),
                _ => nothing(),
            }
        }
        "s_waitcnt_vscnt" => {
            let [register, outstanding] = statement.plain_operands()?;
            wait(register.integer()? + outstanding.integer()?, Flow::Continue)
        }
        "s_endpgm" => wait(0, Flow::End),
        "s_barrier" => Box::new(|wave, memory| {
            memory.note_signal(wave);
            Ok(Flow::Barrier)
        }),
        "s_sleep" => on_registers(|wave| wave.polling.note_sleep()),
        "s_trap" => Box::new(|_, _| bail!("the kernel trapped, as it does on abort or assert")),
        // These fill the gaps between functions.
        "s_code_end" | "v_illegal" => Box::new(|_, _| bail!("the wave has left its function")),

        "s_nop"
        | "s_wakeup"
        | "s_setprio"
        | "s_clause"
        | "s_delay_alu"
        | "s_waitcnt_depctr"
        | "s_inst_prefetch"
        | "s_set_inst_prefetch_distance"
        | "v_nop" => {
            statement.take_all();
            nothing()
        }
        "s_sendmsg" if statement.take_flag("sendmsg(MSG_DEALLOC_VGPRS)") => nothing(),
        // On gfx942 RCCL's barriers do not wait for stores. It relies on one wave's write-back
        // coming after the stores of the whole group, as LLVM's memory model allows.
        "buffer_wbl2" if processor == Processor::Gfx942 => {
            statement.take_flag("sc0");
            statement.take_flag("sc1");
            Box::new(|_, memory| {
                memory.deliver_all_stores()?;
                fence(Ordering::SeqCst);
                Ok(Flow::Continue)
            })
        }
        // There are no caches. But these are parts of fences, which other processes must see as
        // such.
        "buffer_wbinvl1" | "buffer_wbinvl1_vol" | "buffer_invl2" | "buffer_wbl2" | "buffer_inv"
        | "buffer_gl0_inv" | "buffer_gl1_inv" | "s_dcache_wb" | "s_dcache_inv" | "s_gl1_inv" => {
            statement.take_flag("sc0");
            statement.take_flag("sc1");
            on_registers(|_| fence(Ordering::SeqCst))
        }

        "s_memtime" | "s_memrealtime" => set_pair(statement, clock)?,
        "s_sendmsg_rtn_b64" if statement.take_flag("sendmsg(MSG_RTN_GET_REALTIME)") => {
            set_pair(statement, clock)?
        }
        "s_getreg_b32" => {
            // RCCL's traces say where a wave ran. Here all run on the first compute unit.
            let places = [
                "hwreg(HW_REG_HW_ID)",
                "hwreg(HW_REG_HW_ID1)",
                "hwreg(HW_REG_XCC_ID)",
            ];
            ensure!(
                places.iter().any(|place| statement.take_flag(place)),
                "the hardware register is unknown"
            );
            let [destination] = statement.plain_operands()?;
            let destination = destination.scalar_destination()?;
            on_registers(move |wave| wave.scalars[destination] = 0)
        }
        "s_setreg_b32" => {
            let halves = ["hwreg(HW_REG_FLAT_SCR_LO)", "hwreg(HW_REG_FLAT_SCR_HI)"];
            let Some(half) = halves.iter().position(|half| statement.take_flag(half)) else {
                bail!("the hardware register is unknown");
            };
            let [source] = statement.plain_operands()?;
            let source = Scalar::new(&source, 32)?;
            on_registers(move |wave| wave.scalars[FLAT_SCRATCH + half] = source.read(wave) as u32)
        }
        _ => return Ok(None),
    }))
}

fn nothing() -> Action {
    on_registers(|_| ())
}

fn branch(statement: &Statement, is_taken: impl Fn(&Wave) -> bool + 'static) -> Result<Action> {
    let [words] = statement.plain_operands()?;
    let distance = i64::from(words.integer()? as i16) * 4;
    Ok(on_registers(move |wave| {
        if is_taken(wave) {
            wave.pc = wave.pc.wrapping_add_signed(distance);
        }
    }))
}

/// Waits until only the wave's last `outstanding` accesses may be on their way.
fn wait(outstanding: u64, then: Flow) -> Action {
    Box::new(move |wave, memory| {
        let arrived = memory.wait_for_stores(wave, outstanding)?;
        Ok(if arrived { then } else { Flow::WaitForStores })
    })
}

fn set_pair(statement: &Statement, value: fn(&Wave) -> u64) -> Result<Action> {
    let [destination] = statement.plain_operands()?;
    let destination = destination.scalar_destination()?;
    Ok(on_registers(move |wave| {
        wave.set_pair(destination, value(wave))
    }))
}

fn clock(_: &Wave) -> u64 {
    let elapsed = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    (elapsed.as_nanos() / NANOSECONDS_PER_TICK) as u64
}
