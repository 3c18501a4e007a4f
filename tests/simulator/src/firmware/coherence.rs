//! Finds kernels that talk to each other through memory that is not coherent.
//!
//! The simulator has no caches, so such kernels would compute right values. On hardware, a GPU's
//! ordinary memory is in step with its peers only where kernels begin and end. So it is a fault if
//! kernels on two GPUs run at the same time and both touch one such allocation.
//!
//! Over the xGMI of gfx90a and gfx942 a peer's write does invalidate the owner's L2 cache, and
//! working code writes straight into a peer's ordinary buffers. There the rule is off.

use crate::{
    driver::heap::{Allocation, flags},
    gpu::Processor,
    machine::{Link, Settings},
};
use std::sync::{Arc, atomic::Ordering::SeqCst};

/// The allocations that one running kernel has touched, of those that are not coherent.
pub struct Claims {
    gpu: usize,
    link_is_coherent: bool,
    allocations: Vec<Arc<Allocation>>,
}

impl Claims {
    pub fn new(settings: &Settings, gpu: usize) -> Self {
        let link_is_coherent = settings.link() == Link::Xgmi
            && matches!(settings.processor, Processor::Gfx90a | Processor::Gfx942);
        Self {
            gpu,
            link_is_coherent,
            allocations: Vec::new(),
        }
    }

    pub fn touch(&mut self, allocation: Arc<Allocation>, address: u64) -> Result<(), String> {
        let coherent = flags::COHERENT | flags::UNCACHED | flags::EXTENDED_COHERENT;
        let is_ordinary = allocation.flags() & (flags::VRAM | coherent) == flags::VRAM;
        let is_claimed = self
            .allocations
            .iter()
            .any(|claimed| Arc::ptr_eq(claimed, &allocation));
        if self.link_is_coherent || !is_ordinary || is_claimed {
            return Ok(());
        }
        // Each kernel counts itself before it looks, so of two at once at least one sees the other.
        let kernels = allocation.kernels();
        kernels[self.gpu].fetch_add(1, SeqCst);
        self.allocations.push(allocation.clone());
        match (0..kernels.len()).find(|gpu| *gpu != self.gpu && kernels[*gpu].load(SeqCst) > 0) {
            None => Ok(()),
            Some(peer) => Err(format!(
                "running kernels of GPUs {} and {peer} share memory that is not coherent: \
                 {address:#x}, which GPU {} allocated with the flags {:#x}",
                self.gpu,
                allocation.gpu(),
                allocation.flags()
            )),
        }
    }
}

impl Drop for Claims {
    fn drop(&mut self) {
        for allocation in &self.allocations {
            allocation.kernels()[self.gpu].fetch_sub(1, SeqCst);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::driver::heap::Heap;

    /// Whether a kernel on `second_gpu` may touch what a kernel on GPU 0 has, in another process.
    fn may_share(options: &str, flags: u32, second_gpu: usize, at_once: bool) -> bool {
        let settings = Settings::with(options);
        let heap = Heap::new(tempfile::tempfile().unwrap()).unwrap();
        let allocation = heap.allocate(1, 0, flags).unwrap();
        let imported = heap.open(allocation.offset()).unwrap();
        let mut first = Claims::new(&settings, 0);
        first.touch(allocation.clone(), 0).unwrap();
        first.touch(allocation, 0).unwrap();
        let _still_running = at_once.then_some(first);
        Claims::new(&settings, second_gpu)
            .touch(imported, 0)
            .is_ok()
    }

    #[test]
    fn peers_may_not_share_ordinary_memory_while_both_run() {
        for options in ["--link pcie", "--processor gfx908", "--processor gfx1100"] {
            assert!(!may_share(options, flags::VRAM, 1, true), "{options}");
            assert!(may_share(options, flags::VRAM, 1, false), "{options}");
            assert!(may_share(options, flags::VRAM, 0, true), "{options}");
        }
    }

    #[test]
    fn coherent_memory_and_coherent_links_may_be_shared() {
        for flags in [
            flags::VRAM | flags::COHERENT,
            flags::VRAM | flags::UNCACHED,
            flags::GTT,
        ] {
            assert!(may_share("--link pcie", flags, 1, true), "{flags:#x}");
        }
        assert!(may_share("--link xgmi", flags::VRAM, 1, true));
    }
}
