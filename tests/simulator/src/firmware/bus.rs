//! Memory as one GPU sees it. Every access is checked against the process's page tables.

use crate::{
    driver::{Driver, heap::Allocation},
    gpu::Region,
};
use anyhow::{Error, Result, ensure};
use std::{
    array,
    cell::RefCell,
    ptr, slice,
    sync::{
        Arc,
        atomic::{AtomicU32, AtomicU64, Ordering::SeqCst},
    },
};

pub struct Bus {
    pub driver: &'static Driver,
    pub gpu: usize,
    /// Keeps what was looked up mapped, even if another thread frees it during the turn.
    in_use: RefCell<Vec<Arc<Allocation>>>,
}

impl Bus {
    pub fn new(driver: &'static Driver, gpu: usize) -> Self {
        let in_use = RefCell::default();
        Self {
            driver,
            gpu,
            in_use,
        }
    }

    pub fn translate(&self, address: u64) -> Result<(Region, Option<Arc<Allocation>>), String> {
        let (region, allocation) = self.driver.memory().translate(self.gpu, address)?;
        self.in_use.borrow_mut().extend(allocation.clone());
        Ok((region, allocation))
    }

    /// Where the host sees `size` bytes. They stay mapped for as long as the bus lives.
    fn host(&self, address: u64, size: u64) -> Result<*mut u8> {
        let (region, _) = self.translate(address).map_err(Error::msg)?;
        let offset = address - region.address;
        ensure!(
            size <= region.size - offset,
            "page fault: {size} bytes at {address:#x} pass the end of their buffer"
        );
        Ok(region.host.wrapping_add(offset as usize))
    }

    fn aligned<T>(&self, address: u64) -> Result<*mut T> {
        let host = self.host(address, size_of::<T>() as u64)?.cast::<T>();
        ensure!(host.is_aligned(), "the address {address:#x} is not aligned");
        Ok(host)
    }

    pub fn u32(&self, address: u64) -> Result<&AtomicU32> {
        // SAFETY: the pointer is aligned, and valid for as long as the bus.
        Ok(unsafe { AtomicU32::from_ptr(self.aligned(address)?) })
    }

    pub fn u64(&self, address: u64) -> Result<&AtomicU64> {
        // SAFETY: the pointer is aligned, and valid for as long as the bus.
        Ok(unsafe { AtomicU64::from_ptr(self.aligned(address)?) })
    }

    pub fn words<const N: usize>(&self, address: u64) -> Result<Words<N>> {
        // SAFETY: the pointer is aligned, and valid for as long as the bus.
        let words: &[AtomicU32; N] = unsafe { &*self.aligned(address)? };
        Ok(Words(array::from_fn(|index| words[index].load(SeqCst))))
    }

    /// For memory that nothing writes to meanwhile, such as code.
    pub fn bytes(&self, address: u64, size: u64) -> Result<&[u8]> {
        // SAFETY: the bytes are valid for as long as the bus.
        Ok(unsafe { slice::from_raw_parts(self.host(address, size)?, size as usize) })
    }

    pub fn copy(&self, to: u64, from: u64, size: u64) -> Result<()> {
        // SAFETY: both ranges were checked, and they may overlap.
        unsafe { ptr::copy(self.host(from, size)?, self.host(to, size)?, size as usize) };
        Ok(())
    }

    pub fn fill(&self, to: u64, size: u64, pattern: &[u8]) -> Result<()> {
        ensure!(!pattern.is_empty(), "a fill has no pattern");
        let block = pattern.repeat(4096usize.div_ceil(pattern.len()));
        // SAFETY: the range was checked, and the block is a copy.
        let bytes = unsafe { slice::from_raw_parts_mut(self.host(to, size)?, size as usize) };
        for part in bytes.chunks_mut(block.len()) {
            part.copy_from_slice(&block[..part.len()]);
        }
        Ok(())
    }

    /// The bus of GPU 0 on a new machine, with a page at each of the addresses.
    #[cfg(test)]
    pub fn for_test(pages: &[u64]) -> Self {
        let driver = Driver::for_test(tempfile::tempdir().unwrap().path(), "");
        for address in pages {
            driver.map_for_test(*address, 0, 0);
        }
        Self::new(driver, 0)
    }

    #[cfg(test)]
    pub fn put(&self, address: u64, words: &[u32]) {
        for (address, word) in (address..).step_by(4).zip(words) {
            self.u32(address).unwrap().store(*word, SeqCst);
        }
    }
}

/// A copy of a packet, or of a kernel's arguments.
pub struct Words<const N: usize>(pub [u32; N]);

impl<const N: usize> Words<N> {
    /// The 64 bits that begin at a word.
    pub fn wide(&self, index: usize) -> u64 {
        u64::from(self.0[index]) | u64::from(self.0[index + 1]) << 32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fill_may_end_within_its_pattern() {
        let bus = Bus::for_test(&[0x1000]);
        bus.fill(0x1001, 5, &[1, 2, 3]).unwrap();
        assert_eq!(bus.bytes(0x1000, 7).unwrap(), [0, 1, 2, 3, 1, 2, 0]);
    }

    #[test]
    fn no_access_passes_the_end_of_a_buffer() {
        let bus = Bus::for_test(&[0x1000]);
        assert!(bus.copy(0x1000, 0x1fff, 1).is_ok());
        assert!(bus.copy(0x1000, 0x1fff, 2).is_err());
        assert!(bus.fill(0x1001, u64::MAX, &[0]).is_err());
        assert!(bus.u64(0x1004).is_err());
    }
}
