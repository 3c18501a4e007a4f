//! Global memory, for the length of one step.

use super::window::Window;
use crate::gpu::{AddressSpace, Region};
use anyhow::{Result, anyhow, ensure};
use std::cell::Cell;

const REMEMBERED_REGIONS: usize = 8;

pub struct GlobalMemory<'a> {
    space: &'a dyn AddressSpace,
    recent: [Cell<Option<Region>>; REMEMBERED_REGIONS],
    oldest: Cell<usize>,
}

impl<'a> GlobalMemory<'a> {
    pub fn new(space: &'a dyn AddressSpace) -> Self {
        Self {
            space,
            recent: Default::default(),
            oldest: Cell::new(0),
        }
    }

    pub fn space(&self) -> &dyn AddressSpace {
        self.space
    }

    pub fn region(&self, address: u64) -> Result<Region> {
        let holds = |region: &Region| address.wrapping_sub(region.address) < region.size;
        if let Some(region) = self.recent.iter().filter_map(Cell::get).find(holds) {
            return Ok(region);
        }
        let region = self
            .space
            .region(address)
            .map_err(|reason| anyhow!("memory fault at {address:#x}: {reason}"))?;
        assert!(holds(&region), "{region:x?} does not hold {address:#x}");
        let slot = self
            .oldest
            .replace((self.oldest.get() + 1) % REMEMBERED_REGIONS);
        self.recent[slot].set(Some(region));
        Ok(region)
    }

    pub(super) fn window(&self, address: u64) -> Result<Window> {
        let region = self.region(address)?;
        Ok(Window::new(region.address, region.size, region.host))
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        let region = self.region(address)?;
        let (offset, size) = (address - region.address, bytes.len());
        ensure!(
            size as u64 <= region.size - offset,
            "{size} bytes at {address:#x} cross the end of a buffer"
        );
        // SAFETY: the bytes are in the region, which is mapped during this step.
        unsafe {
            region
                .host
                .add(offset as usize)
                .copy_to(bytes.as_mut_ptr(), size)
        };
        Ok(())
    }

    pub fn read_words(&self, address: u64, words: &mut [u32]) -> Result<()> {
        // SAFETY: words are plain bytes, in the same order on the host as on the GPU.
        let (_, bytes, _) = unsafe { words.align_to_mut() };
        self.read(address, bytes)
    }
}
