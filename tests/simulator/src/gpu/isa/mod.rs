//! Turns the text of an instruction, as LLVM prints it, into a closure that executes it.
//!
//! The definitions are those of AMD's manuals for Vega, CDNA and RDNA. Where RDNA 3 renamed an
//! instruction, both names lead to one definition.

mod atomic;
mod comparison;
mod control;
mod scalar;
mod syntax;
mod transfer;
mod vector;

use super::{Processor, memory::Memory, wave::Wave};
use anyhow::{Result, bail};
use std::collections::{BTreeMap, HashSet};
use syntax::Statement;

/// What a wave does after an instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flow {
    Continue,
    /// The instruction has not completed, and is to be executed again in a later turn.
    WaitForStores,
    Barrier,
    End,
}

type Action = Box<dyn Fn(&mut Wave, &mut Memory) -> Result<Flow>>;

pub struct Instruction {
    action: Action,
    /// One more than the highest vector register that the instruction names.
    vector_count: usize,
}

impl Instruction {
    #[inline]
    pub fn execute(&self, wave: &mut Wave, memory: &mut Memory) -> Result<Flow> {
        wave.provide_vectors(self.vector_count)?;
        (self.action)(wave, memory)
    }
}

/// An action that only changes registers.
fn on_registers(change: impl Fn(&mut Wave) + 'static) -> Action {
    Box::new(move |wave, _| {
        change(wave);
        Ok(Flow::Continue)
    })
}

fn unknown<T>() -> Result<T> {
    bail!("the instruction is unknown")
}

pub fn decode(processor: Processor, text: &str) -> Result<Instruction> {
    let mut statements: Vec<Statement> = text.split(" :: ").map(Statement::parse).collect();
    let vector_count = statements
        .iter()
        .map(Statement::vector_count)
        .max()
        .unwrap_or(0);
    let action = match &mut statements[..] {
        [single] => decode_single(processor, single)?,
        [first, second] => vector::decode_dual(processor, first, second)?,
        _ => unknown()?,
    };
    statements
        .iter()
        .try_for_each(Statement::ensure_all_understood)?;
    Ok(Instruction {
        action,
        vector_count,
    })
}

fn decode_single(processor: Processor, statement: &mut Statement) -> Result<Action> {
    if let Some(action) = control::decode(processor, statement)? {
        return Ok(action);
    }
    match statement.mnemonic.split_once('_') {
        Some(("s", name)) if name.starts_with("load_") => transfer::decode_scalar_load(statement),
        Some(("s", name)) => scalar::decode(name, statement),
        Some(("v", name)) => vector::decode(processor, name, statement),
        Some((space, name)) => transfer::decode(processor, space, name, statement),
        None => unknown(),
    }
}

/// Finds what the interpreter lacks for a disassembly by `llvm-objdump --disassemble`.
/// Gives one example of each mnemonic and reason.
pub fn unsupported_instructions(processor: Processor, disassembly: &str) -> Vec<String> {
    let mut seen = HashSet::new();
    let mut examples = BTreeMap::new();
    // Only instructions are indented. Their addresses and encodings follow as comments.
    for line in disassembly.lines().filter(|line| line.starts_with('\t')) {
        let text = line.split_once("//").map_or(line, |(text, _)| text).trim();
        let is_padding = text == "...";
        if !is_padding
            && seen.insert(text)
            && let Err(error) = decode(processor, text)
        {
            let kind = (text.split(' ').next(), error.to_string());
            examples
                .entry(kind)
                .or_insert_with(|| format!("{text}: {error:#}"));
        }
    }
    examples.into_values().collect()
}
