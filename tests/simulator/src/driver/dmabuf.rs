//! A dma-buf: a descriptor that stands for an allocation, and can be sent to another process.
//!
//! Here it is a file of the allocation's size that begins with the allocation's offset. Unlike a
//! real one it cannot be mapped, and does not keep the allocation alive.

use super::{
    heap::{Allocation, Heap},
    request::{Errno, INVALID},
};
use std::{
    fs::File,
    io,
    os::{
        fd::{FromRawFd, IntoRawFd, RawFd},
        unix::fs::FileExt,
    },
    sync::Arc,
};

pub fn export(allocation: &Allocation) -> io::Result<RawFd> {
    // SAFETY: the name ends in a null byte, and nothing else owns the new descriptor.
    let file = match unsafe { libc::memfd_create(c"dmabuf".as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => return Err(io::Error::last_os_error()),
        fd => unsafe { File::from_raw_fd(fd) },
    };
    file.set_len(allocation.size())?;
    file.write_all_at(&allocation.offset().to_le_bytes(), 0)?;
    Ok(file.into_raw_fd())
}

pub fn import(heap: &Heap, fd: RawFd) -> Result<Arc<Allocation>, Errno> {
    let mut offset = [0; 8];
    // SAFETY: the call writes at most the bytes of `offset`.
    match unsafe { libc::pread(fd, offset.as_mut_ptr().cast(), offset.len(), 0) } {
        8 => heap.open(u64::from_le_bytes(offset)),
        _ => Err(INVALID),
    }
}
