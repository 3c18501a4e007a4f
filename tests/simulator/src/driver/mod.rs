//! The kernel driver of one process: amdkfd, and the little of amdgpu that the runtime needs.
//!
//! `/dev/kfd` and the render nodes are one sparse file, which holds the memory of all GPUs. So the
//! real `mmap` works on them, processes can share buffers, and only `ioctl` has to be replaced.

mod abi;
mod dmabuf;
mod drm;
pub mod events;
pub mod heap;
mod kfd;
pub mod memory;
mod request;

use crate::{
    firmware::Firmware,
    machine::{Gpu, control::Control},
};
use anyhow::Result;
use events::Events;
use heap::Heap;
use memory::Memory;
pub use request::{Errno, Request};
use std::{
    fs::File,
    sync::{Mutex, MutexGuard, OnceLock, atomic::AtomicU64},
};

pub struct Driver {
    pub control: Control,
    pub gpus: Vec<Gpu>,
    pub events: Events,
    /// The address of the runtime's list of code objects, which it keeps for debuggers, or 0.
    pub code_object_list: AtomicU64,
    heap: Heap,
    memory: Mutex<Memory>,
    gem_objects: Mutex<drm::GemObjects>,
    /// Started with the first queue.
    firmware: OnceLock<Firmware>,
}

impl Driver {
    pub fn new(control: Control, device: File) -> Result<Self> {
        Ok(Self {
            gpus: control.settings.all_gpus(),
            control,
            events: Events::default(),
            code_object_list: AtomicU64::new(0),
            heap: Heap::new(device)?,
            memory: Mutex::default(),
            gem_objects: Mutex::default(),
            firmware: OnceLock::new(),
        })
    }

    pub fn ioctl(&'static self, request: Request) -> Result<(), Errno> {
        match request.family() {
            abi::kfd::FAMILY => self.kfd_ioctl(request),
            _ => self.drm_ioctl(request),
        }
    }

    /// Whether a request's number is one of amdkfd's or of DRM's.
    pub fn may_answer(request: &Request) -> bool {
        [abi::kfd::FAMILY, abi::drm::FAMILY].contains(&request.family())
    }

    pub fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap()
    }

    /// Nothing sees a write to a doorbell, so the queues are polled. A thread that is about to
    /// wait for a GPU calls this to cut the pause short.
    pub fn ring_doorbell(&self) {
        if let Some(firmware) = self.firmware.get() {
            firmware.wake();
        }
    }

    pub fn trace(&self, message: std::fmt::Arguments) {
        if self.control.settings.trace {
            // One write, so that the lines of several processes do not mix.
            let line = format!("gpusim: process {}: {message}\n", std::process::id());
            eprint!("{line}");
        }
    }

    /// The driver of another process of the machine whose files are in `folder`.
    #[cfg(test)]
    pub fn for_test(folder: &std::path::Path, options: &str) -> &'static Self {
        let settings = crate::machine::Settings::with(options);
        let control = Control::create(folder, &settings).unwrap();
        let mut device = File::options();
        device.read(true).write(true).create(true);
        let device = device.open(folder.join("kfd")).unwrap();
        Box::leak(Box::new(Self::new(control, device).unwrap()))
    }

    /// Maps a new page at `address` on every GPU.
    #[cfg(test)]
    pub fn map_for_test(&self, address: u64, gpu: usize, flags: u32) {
        let allocation = self.heap.allocate(4096, gpu, flags).unwrap();
        let mut memory = self.memory();
        let handle = memory.add(memory::Buffer::device(address, allocation));
        memory.buffer(handle).unwrap().mapped_on = !0;
    }
}

pub fn nanoseconds() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the call writes only to `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

const GPU_CLOCK_KHZ: u32 = 100_000;

pub fn gpu_clock() -> u64 {
    nanoseconds() / (1_000_000 / u64::from(GPU_CLOCK_KHZ))
}
