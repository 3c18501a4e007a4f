//! The memory that a wave can reach: global memory, its group's LDS, and its own stack.
//!
//! Every access is made by a flat address, whose top bits say which of the three it means.

mod access;
mod global;
mod late_stores;
mod scratch;
mod window;

pub use access::{Access, Addresses};
pub use global::GlobalMemory;
pub use late_stores::LateStores;
pub use scratch::{STACK_RESOURCE, Scratch};

use super::wave::{JUNK, Lanes, Register, Wave, join};
use anyhow::{Result, bail, ensure};
use window::Window;

/// The flat address of the first byte of LDS. Global memory lies below it.
pub const LDS_APERTURE: u64 = 1 << 48;
/// The flat address of the first byte of a lane's stack.
pub const SCRATCH_APERTURE: u64 = 2 << 48;

/// The local data share, which is the memory that the waves of a group have in common.
pub struct Lds {
    /// Wide elements, so that an address is aligned on the host if it is on the GPU.
    storage: Vec<u64>,
    size: u32,
}

impl Lds {
    pub fn new(size: u32) -> Self {
        let storage = vec![join(JUNK, JUNK); size.div_ceil(8) as usize];
        Self { storage, size }
    }

    fn window(&mut self) -> Window {
        Window::new(
            LDS_APERTURE,
            self.size.into(),
            self.storage.as_mut_ptr().cast(),
        )
    }
}

enum Space {
    Global,
    Lds,
    Scratch,
}

impl Space {
    fn of(address: u64) -> Self {
        match address >> 32 << 32 {
            LDS_APERTURE => Self::Lds,
            SCRATCH_APERTURE => Self::Scratch,
            _ => Self::Global,
        }
    }
}

/// Where all lanes of an access go.
enum Target {
    Global(Window),
    Lds(Window),
    Scratch,
}

pub struct Memory<'a> {
    pub global: &'a GlobalMemory<'a>,
    pub lds: &'a mut Lds,
    pub late_stores: Option<&'a mut LateStores>,
}

impl Memory<'_> {
    /// Loads into the vector registers from `first` on. Less than a word is extended with zeros.
    pub fn load(&mut self, wave: &mut Wave, access: &Access, first: usize) -> Result<()> {
        self.for_each_target(access, |memory, access, target| {
            let registers = &mut wave.vectors[first..first + access.words()];
            let window = match target {
                Target::Scratch => return wave.scratch.load(access, registers),
                Target::Lds(window) => window,
                Target::Global(window) => {
                    memory.deliver_overlapping(access, None)?;
                    window
                }
            };
            window.load(access, registers);
            wave.polling.note_read(wave.pc, access.start, access.lanes);
            Ok(())
        })
    }

    pub fn store(&mut self, wave: &mut Wave, access: &Access, first: usize) -> Result<()> {
        self.for_each_target(access, |memory, access, target| {
            let registers = &wave.vectors[first..first + access.words()];
            match target {
                Target::Scratch => return wave.scratch.store(access, registers),
                Target::Lds(window) => window.store(access, registers),
                Target::Global(window) => memory.store_global(wave, access, window, registers)?,
            }
            wave.polling.note_work();
            Ok(())
        })
    }

    fn store_global(
        &mut self,
        wave: &Wave,
        access: &Access,
        window: Window,
        registers: &[Register],
    ) -> Result<()> {
        self.deliver_overlapping(access, Some(wave.index))?;
        match &mut self.late_stores {
            Some(stores) => stores.hold(wave, access, registers, self.global)?,
            None => window.store(access, registers),
        }
        Ok(())
    }

    /// Replaces each lane's value with `change(lane, value)` atomically, and notes the old values.
    pub fn update(
        &mut self,
        wave: &mut Wave,
        access: &Access,
        change: impl Fn(&Wave, usize, u64) -> u64,
        old_values: &mut [u64],
    ) -> Result<()> {
        self.for_each_target(access, |memory, access, target| {
            let window = match target {
                Target::Scratch => bail!("the stack has no atomic operations"),
                Target::Lds(window) => window,
                Target::Global(window) => {
                    memory.deliver_overlapping(access, None)?;
                    window
                }
            };
            let mut changed = false;
            for lane in Lanes(access.lanes) {
                let old = window.update(access, lane, |old| change(wave, lane, old))?;
                changed |= old.was_replaced;
                old_values[lane] = old.value;
            }
            // RCCL polls by adding zero.
            if changed {
                wave.polling.note_work();
                memory.note_signal(wave);
            } else {
                wave.polling.note_read(wave.pc, access.start, access.lanes);
            }
            Ok(())
        })
    }

    /// The wave does something from which another may conclude that its stores are done.
    pub fn note_signal(&mut self, wave: &Wave) {
        if let Some(stores) = &mut self.late_stores {
            stores.note_signal(wave.index);
        }
    }

    /// Whether all of the wave's stores have arrived, except among its last `outstanding` accesses.
    pub fn wait_for_stores(&mut self, wave: &Wave, outstanding: u64) -> Result<bool> {
        match &mut self.late_stores {
            Some(stores) => stores.wait(wave, outstanding, self.global),
            None => Ok(true),
        }
    }

    /// Makes the stores of all waves of the group arrive.
    pub fn deliver_all_stores(&mut self) -> Result<()> {
        match &mut self.late_stores {
            Some(stores) => stores.deliver_all(self.global),
            None => Ok(()),
        }
    }

    fn deliver_overlapping(&mut self, access: &Access, except_wave: Option<usize>) -> Result<()> {
        match &mut self.late_stores {
            Some(stores) => stores.deliver_overlapping(access, except_wave, self.global),
            None => Ok(()),
        }
    }

    /// Visits the whole access if its lanes stay in one buffer, as most do, and else lane by lane.
    fn for_each_target(
        &mut self,
        access: &Access,
        mut visit: impl FnMut(&mut Self, &Access, Target) -> Result<()>,
    ) -> Result<()> {
        if access.lanes == 0 {
            return Ok(());
        }
        if let Some(target) = self.target(access)? {
            return visit(self, access, target);
        }
        for lane in Lanes(access.lanes) {
            let access = access.only(lane);
            match self.target(&access)? {
                Some(target) => visit(self, &access, target)?,
                None => bail!(
                    "{} bytes at {:#x} cross the end of a buffer",
                    access.size,
                    access.start
                ),
            }
        }
        Ok(())
    }

    /// The target of the lowest address, unless another lane goes elsewhere.
    fn target(&mut self, access: &Access) -> Result<Option<Target>> {
        let in_one_aperture = access.start >> 32 == access.last >> 32;
        Ok(match Space::of(access.start) {
            Space::Global => {
                let window = self.global.window(access.start)?;
                window.holds(access).then_some(Target::Global(window))
            }
            Space::Lds if in_one_aperture => {
                let window = self.lds.window();
                ensure!(
                    window.holds(access),
                    "LDS overflow: {} bytes at offset {}, of {}",
                    access.size,
                    access.last - LDS_APERTURE,
                    self.lds.size
                );
                Some(Target::Lds(window))
            }
            Space::Scratch if in_one_aperture => Some(Target::Scratch),
            Space::Lds | Space::Scratch => None,
        })
    }
}
