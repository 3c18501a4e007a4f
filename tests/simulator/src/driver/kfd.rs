//! The calls on `/dev/kfd`.

use super::{
    Driver,
    abi::kfd::*,
    dmabuf,
    events::Awaited,
    gpu_clock,
    heap::{Allocation, DOORBELLS, flags},
    memory::Buffer,
    nanoseconds,
    request::{Errno, INVALID, Request},
};
use crate::{
    firmware::{Firmware, QueueKind, Ring},
    gpu::{LDS_APERTURE, SCRATCH_APERTURE},
    machine::{GPU_MEMORY, gpu_id, gpu_index},
};
use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

/// That of Linux 6.5, the first whose events have ages.
const INTERFACE: Version = Version {
    major: 1,
    minor: 14,
};
const DOORBELLS_PER_PROCESS: u32 = 1024;

impl Driver {
    pub(super) fn kfd_ioctl(&'static self, request: Request) -> Result<(), Errno> {
        match request.number() {
            // These set up hardware that is not simulated.
            ACQUIRE_VM
            | SET_MEMORY_POLICY
            | SET_TRAP_HANDLER
            | SET_SCRATCH_BACKING_VA
            | UPDATE_QUEUE
            | SET_CU_MASK
            | GET_TILE_CONFIG => {}
            GET_VERSION => *request.argument()? = INTERFACE,
            RUNTIME_ENABLE => self.code_object_list.store(*request.argument()?, SeqCst),
            SET_XNACK_MODE => set_xnack_mode(request.argument()?)?,
            AVAILABLE_MEMORY => *request.argument()? = GPU_MEMORY,
            GET_CLOCK_COUNTERS => *request.argument()? = clock_counters(),
            GET_PROCESS_APERTURES => self.get_apertures(request.argument()?),

            ALLOC_MEMORY => self.allocate(request.argument()?)?,
            FREE_MEMORY => self.memory().free(*request.argument()?)?,
            MAP_MEMORY => self.map(request.argument()?, true)?,
            UNMAP_MEMORY => self.map(request.argument()?, false)?,
            SVM => self.share_range(request.argument()?)?,

            EXPORT_DMABUF => self.export_dmabuf(request.argument()?)?,
            GET_DMABUF_INFO => self.describe_dmabuf(request.argument()?)?,
            IMPORT_DMABUF => self.import_dmabuf(request.argument()?)?,
            IPC_EXPORT | IPC_IMPORT if self.control.settings.no_vendor_ipc => return Err(INVALID),
            IPC_EXPORT => self.export_ipc(request.argument()?)?,
            IPC_IMPORT => self.import_ipc(request.argument()?)?,

            CREATE_EVENT => self.create_event(request.argument()?)?,
            DESTROY_EVENT => self.events.destroy(*request.argument()?)?,
            SET_EVENT => self.events.set(*request.argument()?)?,
            RESET_EVENT => self.events.reset(*request.argument()?)?,
            WAIT_EVENTS => self.wait_for_events(request.argument()?)?,

            CREATE_QUEUE => self.create_queue(request.argument()?)?,
            DESTROY_QUEUE => self
                .firmware
                .get()
                .ok_or(INVALID)?
                .destroy_queue(*request.argument()?),
            number => return Err(self.unknown(&format!("amdkfd's call {number:#x}"))),
        }
        Ok(())
    }

    /// The caller gets an error, as from an older kernel, and the user is told at the end.
    pub(super) fn unknown(&self, what: &str) -> Errno {
        self.control
            .report(&format!("{what} is not simulated, and was refused"));
        INVALID
    }

    fn gpu(&self, id: u32) -> Result<usize, Errno> {
        gpu_index(id)
            .filter(|index| *index < self.gpus.len())
            .ok_or(INVALID)
    }

    fn get_apertures(&self, call: &mut GetApertures) {
        // SAFETY: the length came with the pointer.
        let list = unsafe { call.apertures.slice(call.count as usize) };
        for (index, entry) in list.iter_mut().enumerate().take(self.gpus.len()) {
            *entry = Apertures {
                lds: [LDS_APERTURE, LDS_APERTURE | 0xffff_ffff],
                scratch: [SCRATCH_APERTURE, SCRATCH_APERTURE | 0xffff_ffff],
                global: [1 << 16, (1 << 47) - 1],
                gpu_id: gpu_id(index),
            };
        }
        call.count = self.gpus.len() as u32;
    }

    fn allocate(&self, call: &mut AllocMemory) -> Result<(), Errno> {
        let AllocMemory {
            address,
            size,
            flags,
            ..
        } = *call;
        let gpu = self.gpu(call.gpu_id)?;
        self.trace(format_args!(
            "GPU {gpu} allocates {size} bytes at {address:#x}, flags {flags:#x}"
        ));
        // A process that allocates is on its way to launching the kernel that its peers wait for.
        self.control.note_progress();
        let buffer = if flags & flags::USER_POINTER != 0 {
            Buffer::host(address, size, call.mmap_offset)
        } else {
            let allocation = self.heap.allocate(size, gpu, flags)?;
            call.mmap_offset = allocation.offset();
            Buffer::device(address, allocation)
        };
        call.handle = self.memory().add(buffer);
        Ok(())
    }

    fn map(&self, call: &mut MapMemory, is_mapped: bool) -> Result<(), Errno> {
        let mut memory = self.memory();
        let buffer = memory.buffer(call.handle)?;
        // SAFETY: the length came with the pointer.
        for id in unsafe { call.gpu_ids.slice(call.count as usize) } {
            let gpu = self.gpu(*id)?;
            buffer.mapped_on = buffer.mapped_on & !(1 << gpu) | u32::from(is_mapped) << gpu;
        }
        call.done = call.count;
        Ok(())
    }

    /// Whatever its attributes, a range stays in the host's memory, and every GPU sees it.
    fn share_range(&self, call: &Svm) -> Result<(), Errno> {
        if call.operation != SVM_SET_ATTRIBUTES {
            return Err(self.unknown("reading the attributes of shared virtual memory"));
        }
        let end = call.address.checked_add(call.size).ok_or(INVALID)?;
        self.memory().share_range(call.address..end);
        Ok(())
    }

    /// The kernel does not export the program's own memory.
    fn exportable(&self, handle: u64) -> Result<Arc<Allocation>, Errno> {
        let allocation = self.memory().buffer(handle)?.allocation.clone();
        allocation.ok_or(Errno(libc::EPERM))
    }

    fn export_dmabuf(&self, call: &mut ExportDmabuf) -> Result<(), Errno> {
        call.fd = dmabuf::export(&*self.exportable(call.handle)?)?;
        Ok(())
    }

    fn describe_dmabuf(&self, call: &mut DmabufInfo) -> Result<(), Errno> {
        let allocation = dmabuf::import(&self.heap, call.fd)?;
        call.size = allocation.size();
        call.gpu_id = gpu_id(allocation.gpu());
        call.flags = allocation.flags() & (flags::VRAM | flags::GTT | flags::PUBLIC);
        call.metadata_size = 0;
        Ok(())
    }

    fn import_dmabuf(&self, call: &mut ImportDmabuf) -> Result<(), Errno> {
        let allocation = dmabuf::import(&self.heap, call.fd)?;
        self.trace(format_args!("imports a dma-buf at {:#x}", call.address));
        call.handle = self.memory().add(Buffer::device(call.address, allocation));
        Ok(())
    }

    fn export_ipc(&self, call: &mut IpcExport) -> Result<(), Errno> {
        let allocation = self.exportable(call.handle)?;
        allocation.ipc_flags().store(call.share.flags, SeqCst);
        call.share.name = [allocation.offset(), 0];
        Ok(())
    }

    fn import_ipc(&self, call: &mut IpcImport) -> Result<(), Errno> {
        let allocation = self.heap.open(call.share.name[0])?;
        self.trace(format_args!("imports an IPC handle at {:#x}", call.address));
        call.mmap_offset = allocation.offset();
        call.share.flags = allocation.ipc_flags().load(SeqCst);
        call.handle = self.memory().add(Buffer::device(call.address, allocation));
        Ok(())
    }

    fn create_event(&self, call: &mut CreateEvent) -> Result<(), Errno> {
        let id = self.events.create(call.auto_reset != 0)?;
        (call.event_id, call.slot, call.trigger_data) = (id, id, id);
        // The runtime has allocated the page of events itself, and asks only whether this is 0.
        call.page_offset = (call.kind == EVENT_SIGNAL).into();
        Ok(())
    }

    fn wait_for_events(&self, call: &mut WaitEvents) -> Result<(), Errno> {
        // SAFETY: the length came with the pointer.
        let entries = unsafe { call.events.slice(call.count as usize) };
        let awaited = |entry: &EventData| Awaited {
            id: entry.event_id,
            last_age: entry.last_age,
        };
        let mut list: Vec<_> = entries.iter().map(awaited).collect();
        let timeout = Duration::from_millis(call.timeout_ms.into());
        self.ring_doorbell();
        let happened = self
            .events
            .wait(&mut list, call.wait_for_all != 0, timeout)?;
        for (entry, awaited) in entries.iter_mut().zip(list) {
            entry.last_age = awaited.last_age;
        }
        call.result = if happened {
            WAIT_COMPLETE
        } else {
            WAIT_TIMEOUT
        };
        Ok(())
    }

    fn create_queue(&'static self, call: &mut CreateQueue) -> Result<(), Errno> {
        let kind = match call.kind {
            QUEUE_AQL => QueueKind::Aql,
            QUEUE_SDMA | QUEUE_SDMA_XGMI => QueueKind::Sdma,
            other => return Err(self.unknown(&format!("a queue of type {other}"))),
        };
        if !call.ring_size.is_power_of_two() {
            return Err(INVALID);
        }
        let ring = Ring {
            gpu: self.gpu(call.gpu_id)?,
            address: call.ring,
            size: call.ring_size.into(),
            read_pointer: call.read_pointer,
            write_pointer: call.write_pointer,
        };
        let firmware = self.firmware.get_or_init(|| Firmware::start(self));
        call.queue_id = firmware.create_queue(kind, ring);
        call.doorbell_offset = DOORBELLS + u64::from(call.queue_id % DOORBELLS_PER_PROCESS) * 8;
        Ok(())
    }
}

/// A negative mode asks for the present one. A page fault is never retried here.
fn set_xnack_mode(mode: &mut i32) -> Result<(), Errno> {
    if *mode > 0 {
        return Err(Errno(libc::EPERM));
    }
    *mode = 0;
    Ok(())
}

fn clock_counters() -> ClockCounters {
    let now = nanoseconds();
    ClockCounters {
        gpu: gpu_clock(),
        cpu: now,
        system: now,
        system_frequency: 1_000_000_000,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call<T>(driver: &'static Driver, number: u8, argument: &mut T) -> Result<(), Errno> {
        let code = (size_of::<T>() as u32) << 16 | u32::from(FAMILY) << 8 | u32::from(number);
        driver.ioctl(unsafe { Request::new(code, (argument as *mut T).cast()) })
    }

    /// Two processes, and the handle of a buffer of the first.
    fn machine(options: &str) -> (&'static Driver, &'static Driver, u64) {
        let folder = tempfile::tempdir().unwrap();
        let [owner, peer] = [(); 2].map(|()| Driver::for_test(folder.path(), options));
        let mut buffer = AllocMemory {
            address: 0x1000,
            size: 4096,
            gpu_id: gpu_id(1),
            flags: flags::VRAM,
            ..Default::default()
        };
        call(owner, ALLOC_MEMORY, &mut buffer).unwrap();
        (owner, peer, buffer.handle)
    }

    fn offset(driver: &Driver, handle: u64) -> u64 {
        driver.exportable(handle).unwrap().offset()
    }

    #[test]
    fn the_vendors_calls_share_a_buffer() {
        let (owner, peer, handle) = machine("");
        let mut export = IpcExport {
            handle,
            ..Default::default()
        };
        export.share.flags = 77;
        call(owner, IPC_EXPORT, &mut export).unwrap();
        let mut import = IpcImport::default();
        import.share.name = export.share.name;
        call(peer, IPC_IMPORT, &mut import).unwrap();
        assert_eq!(
            (offset(peer, import.handle), import.share.flags),
            (offset(owner, handle), 77)
        );
    }

    #[test]
    fn a_distributions_kernel_shares_only_by_dma_buf() {
        let (owner, peer, handle) = machine("--no-vendor-ipc");
        let mut refused = IpcExport {
            handle,
            ..Default::default()
        };
        assert_eq!(call(owner, IPC_EXPORT, &mut refused), Err(INVALID));
        let mut export = ExportDmabuf {
            handle,
            ..Default::default()
        };
        call(owner, EXPORT_DMABUF, &mut export).unwrap();
        let mut import = ImportDmabuf {
            fd: export.fd,
            ..Default::default()
        };
        call(peer, IMPORT_DMABUF, &mut import).unwrap();
        assert_eq!(offset(peer, import.handle), offset(owner, handle));
    }

    #[test]
    fn an_unknown_call_is_refused_and_reported() {
        let folder = tempfile::tempdir().unwrap();
        let driver = Driver::for_test(folder.path(), "");
        assert_eq!(call(driver, 0x22, &mut 0u64), Err(INVALID));
        let report = std::fs::read_to_string(folder.path().join("report")).unwrap();
        assert!(report.contains("0x22"), "{report}");
    }

    #[test]
    fn an_argument_that_is_too_short_is_refused() {
        assert_eq!(call(machine("").0, ALLOC_MEMORY, &mut 0u64), Err(INVALID));
    }
}
