//! A part of a file, mapped so that all processes see the same bytes.

use std::{fs::File, io, os::fd::AsRawFd, ptr};

pub const PAGE: u64 = 4096;

pub struct Mapping {
    start: *mut u8,
    size: usize,
}

// SAFETY: a mapping belongs to the process, and gives out only raw pointers and atomics.
unsafe impl Send for Mapping {}
unsafe impl Sync for Mapping {}

/// A type that several processes may use in place.
///
/// # Safety
/// The type must consist of atomic integers, so that any bytes are a value and may change.
pub unsafe trait Shared {}

impl Mapping {
    pub fn new(file: &File, offset: u64, size: u64) -> io::Result<Self> {
        let size = size as usize;
        // SAFETY: the kernel picks the address, so no memory in use is replaced.
        let start = unsafe {
            libc::mmap(
                ptr::null_mut(),
                size,
                libc::PROT_READ | libc::PROT_WRITE,
                libc::MAP_SHARED | libc::MAP_NORESERVE,
                file.as_raw_fd(),
                offset as i64,
            )
        };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let start = start.cast();
        Ok(Self { start, size })
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }

    pub fn view<T: Shared>(&self) -> &T {
        assert!(size_of::<T>() <= self.size);
        // SAFETY: the mapping is large enough and starts on a page, and `T` is `Shared`.
        unsafe { &*self.start.cast() }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this mapping's own.
        unsafe { libc::munmap(self.start.cast(), self.size) };
    }
}
