//! The numbers and arguments of the kernel's calls, as in `kfd_ioctl.h`, `drm.h` and
//! `amdgpu_drm.h`. A structure ends with the last field that is used.

pub mod kfd {
    use crate::driver::request::UserArray;

    pub const FAMILY: u8 = b'K';

    pub const GET_VERSION: u8 = 0x01;
    pub const CREATE_QUEUE: u8 = 0x02;
    pub const DESTROY_QUEUE: u8 = 0x03;
    pub const SET_MEMORY_POLICY: u8 = 0x04;
    pub const GET_CLOCK_COUNTERS: u8 = 0x05;
    pub const UPDATE_QUEUE: u8 = 0x07;
    pub const CREATE_EVENT: u8 = 0x08;
    pub const DESTROY_EVENT: u8 = 0x09;
    pub const SET_EVENT: u8 = 0x0a;
    pub const RESET_EVENT: u8 = 0x0b;
    pub const WAIT_EVENTS: u8 = 0x0c;
    pub const SET_SCRATCH_BACKING_VA: u8 = 0x11;
    pub const GET_TILE_CONFIG: u8 = 0x12;
    pub const SET_TRAP_HANDLER: u8 = 0x13;
    pub const GET_PROCESS_APERTURES: u8 = 0x14;
    pub const ACQUIRE_VM: u8 = 0x15;
    pub const ALLOC_MEMORY: u8 = 0x16;
    pub const FREE_MEMORY: u8 = 0x17;
    pub const MAP_MEMORY: u8 = 0x18;
    pub const UNMAP_MEMORY: u8 = 0x19;
    pub const SET_CU_MASK: u8 = 0x1a;
    pub const GET_DMABUF_INFO: u8 = 0x1c;
    pub const IMPORT_DMABUF: u8 = 0x1d;
    pub const SVM: u8 = 0x20;
    pub const SET_XNACK_MODE: u8 = 0x21;
    pub const AVAILABLE_MEMORY: u8 = 0x23;
    pub const EXPORT_DMABUF: u8 = 0x24;
    pub const RUNTIME_ENABLE: u8 = 0x25;
    /// Only AMD's out-of-tree driver has these two.
    pub const IPC_IMPORT: u8 = 0x80;
    pub const IPC_EXPORT: u8 = 0x81;

    pub const QUEUE_SDMA: u32 = 1;
    pub const QUEUE_AQL: u32 = 2;
    pub const QUEUE_SDMA_XGMI: u32 = 3;
    pub const EVENT_SIGNAL: u32 = 0;
    pub const WAIT_COMPLETE: u32 = 0;
    pub const WAIT_TIMEOUT: u32 = 1;
    pub const SVM_SET_ATTRIBUTES: u32 = 0;

    #[repr(C)]
    pub struct Version {
        pub major: u32,
        pub minor: u32,
    }

    #[repr(C)]
    pub struct CreateQueue {
        pub ring: u64,
        pub write_pointer: u64,
        pub read_pointer: u64,
        pub doorbell_offset: u64,
        pub ring_size: u32,
        pub gpu_id: u32,
        pub kind: u32,
        _percentage: u32,
        _priority: u32,
        pub queue_id: u32,
    }

    #[repr(C)]
    pub struct ClockCounters {
        pub gpu: u64,
        pub cpu: u64,
        pub system: u64,
        pub system_frequency: u64,
    }

    #[repr(C)]
    pub struct CreateEvent {
        pub page_offset: u64,
        pub trigger_data: u32,
        pub kind: u32,
        pub auto_reset: u32,
        _node: u32,
        pub event_id: u32,
        pub slot: u32,
    }

    #[repr(C)]
    pub struct WaitEvents {
        pub events: UserArray<EventData>,
        pub count: u32,
        pub wait_for_all: u32,
        pub timeout_ms: u32,
        pub result: u32,
    }

    #[repr(C)]
    pub struct EventData {
        pub last_age: u64,
        _exception: [u64; 4],
        pub event_id: u32,
    }

    #[repr(C)]
    pub struct GetApertures {
        pub apertures: UserArray<Apertures>,
        pub count: u32,
    }

    /// Each pair is a first and a last address.
    #[repr(C)]
    pub struct Apertures {
        pub lds: [u64; 2],
        pub scratch: [u64; 2],
        pub global: [u64; 2],
        pub gpu_id: u32,
    }

    #[repr(C)]
    #[derive(Default)]
    pub struct AllocMemory {
        pub address: u64,
        pub size: u64,
        pub handle: u64,
        pub mmap_offset: u64,
        pub gpu_id: u32,
        pub flags: u32,
    }

    #[repr(C)]
    pub struct MapMemory {
        pub handle: u64,
        pub gpu_ids: UserArray<u32>,
        pub count: u32,
        pub done: u32,
    }

    #[repr(C)]
    pub struct DmabufInfo {
        pub size: u64,
        _metadata: u64,
        pub metadata_size: u32,
        pub gpu_id: u32,
        pub flags: u32,
        pub fd: i32,
    }

    #[repr(C)]
    #[derive(Default)]
    pub struct ImportDmabuf {
        pub address: u64,
        pub handle: u64,
        pub gpu_id: u32,
        pub fd: i32,
    }

    #[repr(C)]
    #[derive(Default)]
    pub struct ExportDmabuf {
        pub handle: u64,
        pub flags: u32,
        pub fd: i32,
    }

    #[repr(C)]
    pub struct Svm {
        pub address: u64,
        pub size: u64,
        pub operation: u32,
    }

    #[repr(C)]
    #[derive(Default)]
    pub struct IpcExport {
        pub handle: u64,
        pub share: IpcShare,
    }

    #[repr(C)]
    #[derive(Default)]
    pub struct IpcImport {
        pub handle: u64,
        pub address: u64,
        pub mmap_offset: u64,
        pub share: IpcShare,
    }

    /// The kernel chooses what the 16 bytes of `name` mean. The runtime's `flags` come back unread.
    #[repr(C)]
    #[derive(Clone, Copy, Default)]
    pub struct IpcShare {
        pub name: [u64; 2],
        pub gpu_id: u32,
        pub flags: u32,
    }
}

pub mod drm {
    use crate::driver::request::UserArray;

    pub const FAMILY: u8 = b'd';

    pub const VERSION: u8 = 0x00;
    pub const GET_CLIENT: u8 = 0x05;
    pub const GEM_CLOSE: u8 = 0x09;
    pub const PRIME_HANDLE_TO_FD: u8 = 0x2d;
    pub const PRIME_FD_TO_HANDLE: u8 = 0x2e;
    pub const GEM_MMAP: u8 = 0x41;
    pub const INFO: u8 = 0x45;
    pub const GEM_METADATA: u8 = 0x46;
    pub const GEM_VA: u8 = 0x48;
    pub const GEM_OP: u8 = 0x50;

    pub const INFO_ACCEL_WORKING: u32 = 0x00;
    pub const INFO_DEVICE: u32 = 0x16;
    pub const METADATA_SET: u32 = 1;
    pub const VA_MAP: u32 = 1;
    pub const VA_UNMAP: u32 = 2;
    pub const OP_GET_CREATE_INFO: u32 = 0;
    pub const DOMAIN_GTT: u64 = 2;
    pub const DOMAIN_VRAM: u64 = 4;

    #[repr(C)]
    pub struct Version {
        pub numbers: [i32; 3],
        pub name_date_and_description: [Text; 3],
    }

    #[repr(C)]
    pub struct Text {
        pub length: usize,
        pub bytes: UserArray<u8>,
    }

    #[repr(C)]
    pub struct Info {
        pub answer: UserArray<u8>,
        pub size: u32,
        pub query: u32,
    }

    /// Offsets in `drm_amdgpu_info_device`.
    pub mod device {
        pub const PCI_ID: usize = 0;
        pub const FAMILY: usize = 16;
        pub const CLOCK_KHZ: usize = 28;
        pub const FIRST_ADDRESS: usize = 144;
        pub const LAST_ADDRESS: usize = 152;
        pub const ADDRESS_ALIGNMENT: usize = 160;
    }

    #[repr(C)]
    pub struct Prime {
        pub handle: u32,
        _flags: u32,
        pub fd: i32,
    }

    #[repr(C)]
    pub struct GemMetadata {
        pub handle: u32,
        pub operation: u32,
        pub data: crate::driver::heap::Metadata,
    }

    #[repr(C)]
    pub struct GemVa {
        pub handle: u32,
        _padding: u32,
        pub operation: u32,
        _flags: u32,
        pub address: u64,
        pub offset: u64,
        pub size: u64,
    }

    #[repr(C)]
    pub struct GemOp {
        pub handle: u32,
        pub operation: u32,
        pub answer: UserArray<GemCreateInfo>,
    }

    #[repr(C)]
    pub struct GemCreateInfo {
        pub size: u64,
        pub alignment: u64,
        pub domains: u64,
        pub domain_flags: u64,
    }
}
