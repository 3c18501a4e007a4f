//! One call of `ioctl`, and the caller's memory that it points to.

use std::{ffi::c_void, io, slice};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Errno(pub i32);

pub const INVALID: Errno = Errno(libc::EINVAL);

impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Self {
        Self(error.raw_os_error().unwrap_or(libc::EIO))
    }
}

pub struct Request {
    code: u32,
    argument: *mut c_void,
}

impl Request {
    /// # Safety
    /// The argument, and each pointer in it, must be what the kernel asks for with this code.
    pub unsafe fn new(code: u32, argument: *mut c_void) -> Self {
        Self { code, argument }
    }

    pub fn number(&self) -> u8 {
        self.code as u8
    }

    pub fn family(&self) -> u8 {
        (self.code >> 8) as u8
    }

    /// `T` may leave out fields at the end, as structures grow with the kernel's versions.
    pub fn argument<'a, T>(self) -> Result<&'a mut T, Errno> {
        let size = (self.code >> 16 & 0x3fff) as usize;
        if size < size_of::<T>() {
            return Err(INVALID);
        }
        // SAFETY: the caller of `new` vouched for `size` bytes, and waits until the call returns.
        unsafe { self.argument.cast::<T>().as_mut() }.ok_or(Errno(libc::EFAULT))
    }
}

/// A field of an argument that points to an array in the caller's memory.
#[repr(transparent)]
pub struct UserArray<T>(*mut T);

impl<T> UserArray<T> {
    /// # Safety
    /// `length` must be the one that the caller gave with the pointer.
    pub unsafe fn slice(&mut self, length: usize) -> &mut [T] {
        if self.0.is_null() {
            return &mut [];
        }
        // SAFETY: the caller of `Request::new` vouched for the array.
        unsafe { slice::from_raw_parts_mut(self.0, length) }
    }
}
