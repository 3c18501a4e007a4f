//! An interpreter of AMDGPU machine code.
//!
//! The driver hands over a dispatch packet, and then calls [`Interpreter::step`] until the dispatch
//! is done. A step gives each wave one turn, so that the kernels of several GPUs can wait for each
//! other on one thread.
//!
//! | Module | Job |
//! |---|---|
//! | `llvm`, `code` | Turn machine code into text, and keep what was decoded |
//! | `isa` | Turns the text of an instruction into a closure that executes it |
//! | `kernel` | Sets up waves as the packet and the kernel descriptor ask |
//! | `dispatch`, `group` | Give waves their turns, as the seed decides |
//! | `polling` | Tells a wave that waits for another from one that works |
//! | `memory` | Global memory, LDS and the stack, with bounds checks and late stores |
//!
//! An unknown instruction or modifier is a [`Fault`], and so is an access outside a buffer, the
//! stack or LDS. Registers, the stack and LDS start as junk.
//!
//! There are no caches, and loads complete at once, so a missing cache bit or a missing wait for a
//! load goes unnoticed. Floats round to nearest and keep denormals, as HIP's kernels ask by
//! default.

mod code;
mod dispatch;
mod group;
mod isa;
mod kernel;
mod llvm;
mod memory;
mod polling;
mod processor;
#[cfg(test)]
mod tests;
mod wave;

pub use dispatch::Dispatch;
pub use isa::unsupported_instructions;
pub use memory::{LDS_APERTURE, SCRATCH_APERTURE};
pub use processor::Processor;

use code::{Code, Disassembler};
use kernel::Kernel;
use memory::GlobalMemory;
use std::{fmt, path::PathBuf};

#[derive(Clone, Debug)]
pub struct Options {
    pub processor: Processor,
    /// Decides the order of waves, the length of their turns, and which stores are slow.
    pub seed: u64,
    /// Whether a store to global memory may arrive as late as the wait that covers it.
    pub late_stores: bool,
    /// libLLVM.so, whose disassembler decodes.
    pub llvm: PathBuf,
}

/// A buffer at a GPU address, and where this process has it mapped.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub address: u64,
    pub size: u64,
    pub host: *mut u8,
}

/// Memory as one GPU sees it.
pub trait AddressSpace {
    /// The buffer that holds a GPU address. An error says why the GPU may not touch it.
    /// The buffer must stay mapped until the current step ends.
    fn region(&self, address: u64) -> Result<Region, String>;
    /// The demangled function that holds a code address, with the offset in it.
    fn function_at(&self, address: u64) -> Option<String>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Worked,
    /// Every wave only polled, or stood at a barrier. Only a write from outside can change that.
    Waiting,
    Done,
}

/// What stopped a dispatch.
#[derive(Debug)]
pub struct Fault(String);

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Fault {}

/// Runs the dispatches of any number of GPUs of one kind, and holds their decoded code.
pub struct Interpreter {
    options: Options,
    code: Code,
    random: fastrand::Rng,
}

impl Interpreter {
    pub fn new(options: Options) -> anyhow::Result<Self> {
        let disassembler = llvm::Llvm::open(&options.llvm, options.processor)?;
        Ok(Self::with_disassembler(options, Box::new(disassembler)))
    }

    fn with_disassembler(options: Options, disassembler: Box<dyn Disassembler>) -> Self {
        Self {
            code: Code::new(options.processor, disassembler),
            random: fastrand::Rng::with_seed(options.seed),
            options,
        }
    }

    /// Must be called when a buffer is freed, since other code may take its address.
    pub fn forget_code(&mut self, address: u64, size: u64) {
        self.code.forget(address, size);
    }

    /// Reads a kernel dispatch packet. No wave runs before the first step.
    pub fn start(
        &mut self,
        packet_address: u64,
        queue_address: u64,
        space: &dyn AddressSpace,
    ) -> Result<Dispatch, Fault> {
        let global = GlobalMemory::new(space);
        let kernel = Kernel::read(
            self.options.processor,
            packet_address,
            queue_address,
            &global,
        )
        .map_err(|error| Fault(format!("cannot start a kernel: {error:#}")))?;
        Ok(Dispatch::new(
            kernel,
            self.options.late_stores,
            self.random.fork(),
        ))
    }

    /// Gives each wave one short turn.
    pub fn step(
        &mut self,
        dispatch: &mut Dispatch,
        space: &dyn AddressSpace,
    ) -> Result<Progress, Fault> {
        dispatch.step(&mut self.code, &GlobalMemory::new(space))
    }
}
