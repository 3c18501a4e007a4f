//! Hands kernels to the interpreter, with the memory that their GPU may touch.

use super::{bus::Bus, coherence::Claims, symbols::Symbols};
use crate::{
    driver::{Driver, gpu_clock},
    gpu::{AddressSpace, Dispatch, Interpreter, Options, Progress, Region},
    machine::control::Control,
};
use anyhow::{Result, anyhow, ensure};
use std::{cell::RefCell, rc::Rc, sync::atomic::Ordering::SeqCst};

pub struct Kernel {
    pub start_time: u64,
    name: String,
    gpu: usize,
    dispatch: Dispatch,
    claims: RefCell<Claims>,
    control: &'static Control,
}

impl Drop for Kernel {
    fn drop(&mut self) {
        self.control.running_kernels().fetch_sub(1, SeqCst);
    }
}

/// What all GPUs of a process share to run kernels.
pub struct Processors {
    driver: &'static Driver,
    /// Made for the first kernel, since many processes never launch one.
    interpreter: Option<Interpreter>,
    symbols: Symbols,
}

impl Processors {
    pub fn new(driver: &'static Driver) -> Self {
        Self {
            driver,
            interpreter: None,
            symbols: Symbols::default(),
        }
    }

    /// The first step for each new kernel, and so the time to forget code that was freed.
    pub fn kernel_name(&mut self, bus: &Bus, descriptor: u64) -> Result<Option<Rc<str>>> {
        let freed = self.driver.memory().take_freed();
        for range in freed {
            self.symbols.forget(&range);
            if let Some(interpreter) = &mut self.interpreter {
                interpreter.forget_code(range.start, range.end - range.start);
            }
        }
        self.symbols.kernel_name(bus, descriptor)
    }

    pub fn start(&mut self, bus: &Bus, name: &str, packet: u64, queue: u64) -> Result<Kernel> {
        let (control, gpu) = (&self.driver.control, &self.driver.gpus[bus.gpu]);
        let settings = &control.settings;
        ensure!(
            gpu.runs_kernels,
            "{name} was launched on the {} of --other-gpu",
            gpu.target
        );
        let interpreter = match &mut self.interpreter {
            Some(interpreter) => interpreter,
            none => none.insert(Interpreter::new(Options {
                processor: settings.processor,
                seed: settings.seed,
                late_stores: settings.late_stores,
                llvm: settings.llvm.clone(),
            })?),
        };
        let claims = RefCell::new(Claims::new(settings, bus.gpu));
        let space = Space {
            bus,
            claims: &claims,
            symbols: &self.symbols,
        };
        let dispatch = interpreter.start(packet, queue, &space);
        let dispatch = dispatch.map_err(|fault| anyhow!("{name}: {fault}"))?;
        control.running_kernels().fetch_add(1, SeqCst);
        Ok(Kernel {
            start_time: gpu_clock(),
            name: name.to_owned(),
            gpu: bus.gpu,
            dispatch,
            claims,
            control,
        })
    }

    pub fn step(&mut self, bus: &Bus, kernel: &mut Kernel) -> Result<Progress> {
        let Kernel {
            name,
            gpu,
            dispatch,
            claims,
            ..
        } = kernel;
        let interpreter = self.interpreter.as_mut().expect("it started the kernel");
        let space = Space {
            bus,
            claims,
            symbols: &self.symbols,
        };
        let progress = interpreter.step(dispatch, &space);
        let progress = progress.map_err(|fault| anyhow!("{name}: {fault}"))?;
        if progress == Progress::Done {
            let instructions = dispatch.instructions();
            self.driver.trace(format_args!(
                "GPU {gpu} ran {name} in {instructions} instructions"
            ));
        }
        Ok(progress)
    }

    pub fn describe(&self, kernel: &Kernel) -> String {
        let space = Space {
            bus: &Bus::new(self.driver, kernel.gpu),
            claims: &kernel.claims,
            symbols: &self.symbols,
        };
        let waves = kernel.dispatch.describe_waves(&space);
        format!("GPU {}, {}:\n{waves}", kernel.gpu, kernel.name)
    }
}

struct Space<'a> {
    bus: &'a Bus,
    claims: &'a RefCell<Claims>,
    symbols: &'a Symbols,
}

impl AddressSpace for Space<'_> {
    fn region(&self, address: u64) -> Result<Region, String> {
        let (region, allocation) = self.bus.translate(address)?;
        if let Some(allocation) = allocation {
            self.claims.borrow_mut().touch(allocation, address)?;
        }
        Ok(region)
    }

    fn function_at(&self, address: u64) -> Option<String> {
        self.symbols.function_at(self.bus, address)
    }
}
