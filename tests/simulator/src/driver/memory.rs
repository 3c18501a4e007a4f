//! The page tables of one process: which GPU may touch which address, and what is behind it.

use super::{
    heap::Allocation,
    request::{Errno, INVALID},
};
use crate::gpu::Region;
use std::{
    collections::{BTreeMap, HashMap},
    mem,
    ops::Range,
    sync::Arc,
};

pub struct Buffer {
    /// 0 for a buffer that is only a handle.
    pub address: u64,
    pub size: u64,
    /// Where this process sees the bytes.
    pub host: u64,
    /// None for the program's own memory.
    pub allocation: Option<Arc<Allocation>>,
    /// A bit for each GPU.
    pub mapped_on: u32,
}

impl Buffer {
    pub fn device(address: u64, allocation: Arc<Allocation>) -> Self {
        let host = Self::host(address, allocation.size(), allocation.bytes() as u64);
        Self {
            allocation: Some(allocation),
            ..host
        }
    }

    pub fn host(address: u64, size: u64, host: u64) -> Self {
        Self {
            address,
            size,
            host,
            allocation: None,
            mapped_on: 0,
        }
    }
}

#[derive(Default)]
pub struct Memory {
    buffers: HashMap<u64, Buffer>,
    last_handle: u64,
    handles_by_address: BTreeMap<u64, u64>,
    /// The starts and ends of shared virtual memory, which the GPUs see at the host's addresses.
    /// The kernel forgets a range when the program unmaps it, but this driver is not told of that.
    shared_ranges: BTreeMap<u64, u64>,
    freed: Vec<Range<u64>>,
}

impl Memory {
    /// Returns the buffer's handle.
    pub fn add(&mut self, buffer: Buffer) -> u64 {
        self.last_handle += 1;
        if buffer.address != 0 {
            self.handles_by_address
                .insert(buffer.address, self.last_handle);
        }
        self.buffers.insert(self.last_handle, buffer);
        self.last_handle
    }

    pub fn buffer(&mut self, handle: u64) -> Result<&mut Buffer, Errno> {
        self.buffers.get_mut(&handle).ok_or(INVALID)
    }

    pub fn handle_at(&self, address: u64) -> Result<u64, Errno> {
        self.handles_by_address
            .get(&address)
            .copied()
            .ok_or(INVALID)
    }

    pub fn free(&mut self, handle: u64) -> Result<(), Errno> {
        let Buffer { address, size, .. } = self.buffers.remove(&handle).ok_or(INVALID)?;
        if self.handle_at(address) == Ok(handle) {
            self.handles_by_address.remove(&address);
            self.freed.push(address..address + size);
        }
        Ok(())
    }

    /// The addresses that were freed since the last call, where other code may come to lie.
    pub fn take_freed(&mut self) -> Vec<Range<u64>> {
        mem::take(&mut self.freed)
    }

    pub fn share_range(&mut self, Range { mut start, mut end }: Range<u64>) {
        while let Some((&other_start, &other_end)) = self.shared_ranges.range(..=end).next_back()
            && other_end >= start
        {
            self.shared_ranges.remove(&other_start);
            (start, end) = (start.min(other_start), end.max(other_end));
        }
        self.shared_ranges.insert(start, end);
    }

    /// The bytes of the region stay mapped for as long as the caller keeps the allocation.
    pub fn translate(
        &self,
        gpu: usize,
        address: u64,
    ) -> Result<(Region, Option<Arc<Allocation>>), String> {
        let below = self.handles_by_address.range(..=address).next_back();
        let below = below.map(|(_, handle)| &self.buffers[handle]);
        let gap_start = below.map_or(0, |buffer| buffer.address + buffer.size);
        if let Some(buffer) = below.filter(|_| address < gap_start) {
            if buffer.mapped_on >> gpu & 1 == 0 {
                return Err(format!(
                    "page fault at {address:#x}: the buffer is not mapped on GPU {gpu}"
                ));
            }
            let region = Region {
                address: buffer.address,
                size: buffer.size,
                host: buffer.host as *mut u8,
            };
            return Ok((region, buffer.allocation.clone()));
        }
        match self.shared_ranges.range(..=address).next_back() {
            Some((&start, &end)) if address < end => {
                // Buffers may since have been made within the range. It ends where they begin.
                let above = self.handles_by_address.range(address..end).next();
                let (start, end) = (start.max(gap_start), above.map_or(end, |(next, _)| *next));
                Ok((
                    Region {
                        address: start,
                        size: end - start,
                        host: start as *mut u8,
                    },
                    None,
                ))
            }
            _ => Err(format!("page fault at {address:#x}: no buffer is there")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(memory: &Memory, gpu: usize, address: u64) -> Option<(Range<u64>, u64)> {
        let (region, _) = memory.translate(gpu, address).ok()?;
        Some((
            region.address..region.address + region.size,
            region.host as u64,
        ))
    }

    #[test]
    fn a_gpu_sees_a_buffer_only_while_it_is_mapped_there() {
        let mut memory = Memory::default();
        let handle = memory.add(Buffer::host(100, 10, 7000));
        memory.buffer(handle).unwrap().mapped_on = 0b10;
        assert_eq!(found(&memory, 1, 109), Some((100..110, 7000)));
        for (gpu, address) in [(0, 100), (1, 99), (1, 110)] {
            assert_eq!(found(&memory, gpu, address), None);
        }
        memory.free(handle).unwrap();
        assert_eq!(found(&memory, 1, 100), None);
        assert_eq!(memory.take_freed().pop(), Some(100..110));
        assert_eq!(memory.free(handle), Err(INVALID));
    }

    #[test]
    fn shared_ranges_merge_and_give_way_to_buffers() {
        let mut memory = Memory::default();
        for range in [10..20, 40..50, 70..80, 20..45] {
            memory.share_range(range);
        }
        assert_eq!(found(&memory, 0, 30), Some((10..50, 10)));
        assert_eq!(found(&memory, 0, 50), None);
        memory.add(Buffer::host(25, 5, 7000));
        assert_eq!(found(&memory, 0, 24), Some((10..25, 10)));
        assert_eq!(found(&memory, 0, 30), Some((30..50, 30)));
    }
}
