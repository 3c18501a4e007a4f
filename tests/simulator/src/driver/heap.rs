//! The memory that the driver allocates, in the one sparse file that all processes share.
//!
//! A page before each allocation describes it, so its offset in the file is all that another
//! process needs to open it. Offsets are never reused.

use super::request::{Errno, INVALID};
use crate::{
    machine::MAX_GPUS,
    mapping::{Mapping, PAGE, Shared},
};
use std::{
    fs::File,
    io,
    os::fd::AsRawFd,
    sync::{
        Arc,
        atomic::{AtomicU32, AtomicU64, Ordering::SeqCst},
    },
};

/// The flags of `KFD_IOC_ALLOC_MEM_FLAGS_*` that matter here.
pub mod flags {
    pub const VRAM: u32 = 1 << 0;
    pub const GTT: u32 = 1 << 1;
    pub const USER_POINTER: u32 = 1 << 2;
    pub const EXTENDED_COHERENT: u32 = 1 << 24;
    pub const UNCACHED: u32 = 1 << 25;
    pub const COHERENT: u32 = 1 << 26;
    pub const PUBLIC: u32 = 1 << 29;
}

/// The runtime maps doorbells from here, and writes to them. Nothing reads them.
pub const DOORBELLS: u64 = 1 << 20;
const FIRST_ALLOCATION: u64 = 2 << 20;
const FILE_SIZE: u64 = 1 << 43;

/// What the runtime attaches to a buffer through DRM, for another process to read.
pub type Metadata = [u32; 69];

#[repr(C)]
struct Header {
    /// The allocation's own offset, which tells a header from other bytes.
    offset: AtomicU64,
    size: AtomicU64,
    references: AtomicU32,
    gpu: AtomicU32,
    flags: AtomicU32,
    ipc_flags: AtomicU32,
    kernels: [AtomicU32; MAX_GPUS],
    metadata: [AtomicU32; size_of::<Metadata>() / 4],
}

// SAFETY: both consist of atomic integers.
unsafe impl Shared for Header {}
unsafe impl Shared for AtomicU64 {}

pub struct Heap {
    file: Arc<File>,
    /// The file's first word counts the bytes that were given out.
    used: Mapping,
}

impl Heap {
    pub fn new(file: File) -> io::Result<Self> {
        file.set_len(FILE_SIZE)?;
        let used = Mapping::new(&file, 0, PAGE)?;
        let file = Arc::new(file);
        Ok(Self { file, used })
    }

    pub fn allocate(&self, size: u64, gpu: usize, flags: u32) -> Result<Arc<Allocation>, Errno> {
        if size == 0 || size > FILE_SIZE {
            return Err(INVALID);
        }
        let size = size.next_multiple_of(PAGE);
        let used = self.used.view::<AtomicU64>().fetch_add(PAGE + size, SeqCst);
        let offset = FIRST_ALLOCATION + used + PAGE;
        if offset + size > FILE_SIZE {
            return Err(Errno(libc::ENOMEM));
        }
        let mapping = Mapping::new(&self.file, offset - PAGE, PAGE + size)?;
        let header: &Header = mapping.view();
        header.offset.store(offset, SeqCst);
        header.size.store(size, SeqCst);
        header.gpu.store(gpu as u32, SeqCst);
        header.flags.store(flags, SeqCst);
        header.references.store(1, SeqCst);
        let file = self.file.clone();
        Ok(Arc::new(Allocation { file, mapping }))
    }

    /// Takes another reference to an allocation of any process.
    pub fn open(&self, offset: u64) -> Result<Arc<Allocation>, Errno> {
        if !(FIRST_ALLOCATION..FILE_SIZE).contains(&offset) {
            return Err(INVALID);
        }
        let first_page = Mapping::new(&self.file, offset - PAGE, PAGE)?;
        let header: &Header = first_page.view();
        if header.offset.load(SeqCst) != offset {
            return Err(INVALID);
        }
        let mapping = Mapping::new(&self.file, offset - PAGE, PAGE + header.size.load(SeqCst))?;
        let one_more = |count| (count > 0).then_some(count + 1);
        header
            .references
            .fetch_update(SeqCst, SeqCst, one_more)
            .or(Err(INVALID))?;
        let file = self.file.clone();
        Ok(Arc::new(Allocation { file, mapping }))
    }
}

pub struct Allocation {
    file: Arc<File>,
    mapping: Mapping,
}

impl Allocation {
    fn header(&self) -> &Header {
        self.mapping.view()
    }

    pub fn bytes(&self) -> *mut u8 {
        self.mapping.start().wrapping_add(PAGE as usize)
    }

    pub fn offset(&self) -> u64 {
        self.header().offset.load(SeqCst)
    }

    pub fn size(&self) -> u64 {
        self.header().size.load(SeqCst)
    }

    pub fn gpu(&self) -> usize {
        self.header().gpu.load(SeqCst) as usize
    }

    pub fn flags(&self) -> u32 {
        self.header().flags.load(SeqCst)
    }

    /// What the exporter's runtime passes to the importer's through the vendor's IPC calls.
    pub fn ipc_flags(&self) -> &AtomicU32 {
        &self.header().ipc_flags
    }

    /// For each GPU, how many of its running kernels have touched the allocation.
    pub fn kernels(&self) -> &[AtomicU32] {
        &self.header().kernels
    }

    pub fn metadata(&self) -> Metadata {
        self.header()
            .metadata
            .each_ref()
            .map(|word| word.load(SeqCst))
    }

    pub fn set_metadata(&self, metadata: Metadata) {
        for (word, value) in self.header().metadata.iter().zip(metadata) {
            word.store(value, SeqCst);
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.header().references.fetch_sub(1, SeqCst) == 1 {
            let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
            let (start, size) = (self.offset() - PAGE, PAGE + self.size());
            // SAFETY: the call touches only the file. If it fails, the memory merely stays in use.
            unsafe { libc::fallocate(self.file.as_raw_fd(), mode, start as i64, size as i64) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allocation_lives_until_its_last_user_frees_it() {
        let file = tempfile::tempfile().unwrap();
        let [owner, peer] = [(); 2].map(|()| Heap::new(file.try_clone().unwrap()).unwrap());
        let allocation = owner.allocate(5000, 3, flags::VRAM).unwrap();
        let offset = allocation.offset();
        assert!(peer.allocate(1, 0, 0).unwrap().offset() > offset + 5000);
        unsafe { allocation.bytes().add(4999).write(7) };

        let opened = peer.open(offset).unwrap();
        drop(allocation);
        assert_eq!(
            (opened.size(), opened.gpu(), opened.flags()),
            (8192, 3, flags::VRAM)
        );
        assert_eq!(unsafe { opened.bytes().add(4999).read() }, 7);
        drop(opened);
        assert_eq!(peer.open(offset).err(), Some(INVALID));
    }

    #[test]
    fn a_made_up_offset_opens_nothing() {
        let heap = Heap::new(tempfile::tempfile().unwrap()).unwrap();
        let allocation = heap.allocate(3 * PAGE, 0, 0).unwrap();
        for offset in [
            0,
            allocation.offset() + 1,
            allocation.offset() + PAGE,
            u64::MAX,
        ] {
            assert_eq!(heap.open(offset).err(), Some(INVALID));
        }
    }
}
