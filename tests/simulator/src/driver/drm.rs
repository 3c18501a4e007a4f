//! The calls on the render nodes: enough for libdrm to open a device, and to import a dma-buf.
//!
//! The nodes are all one file, so libdrm takes them for one device. That device describes itself
//! as the last GPU, and what is mapped through it is mapped on every GPU.

use super::{
    Driver, GPU_CLOCK_KHZ,
    abi::drm::*,
    dmabuf,
    heap::{Allocation, flags},
    memory::Buffer,
    request::{Errno, INVALID, Request},
};
use crate::mapping::PAGE;
use std::{collections::HashMap, sync::Arc};

/// The allocations that the process has opened through DRM, by their handles.
pub type GemObjects = HashMap<u32, Arc<Allocation>>;

impl Driver {
    pub(super) fn drm_ioctl(&self, request: Request) -> Result<(), Errno> {
        match request.number() {
            // The answer stays zero, which says that the client is not authenticated.
            GET_CLIENT => {}
            VERSION => version(request.argument()?),
            INFO => self.answer_query(request.argument()?),
            PRIME_FD_TO_HANDLE => self.open_object(request.argument()?)?,
            PRIME_HANDLE_TO_FD => {
                let call: &mut Prime = request.argument()?;
                call.fd = dmabuf::export(&*self.object(call.handle)?)?;
            }
            GEM_CLOSE => {
                let mut objects = self.gem_objects.lock().unwrap();
                objects.remove(request.argument::<u32>()?).ok_or(INVALID)?;
            }
            GEM_MMAP => {
                let handle_then_offset: &mut u64 = request.argument()?;
                *handle_then_offset = self.object(*handle_then_offset as u32)?.offset();
            }
            GEM_METADATA => {
                let call: &mut GemMetadata = request.argument()?;
                match call.operation {
                    METADATA_SET => self.object(call.handle)?.set_metadata(call.data),
                    _ => call.data = self.object(call.handle)?.metadata(),
                }
            }
            GEM_OP => self.describe_object(request.argument()?)?,
            GEM_VA => self.map_object(request.argument()?)?,
            number => return Err(self.unknown(&format!("DRM's call {number:#x}"))),
        }
        Ok(())
    }

    /// Registers, firmware versions and whatever else is not named here read as zero.
    fn answer_query(&self, call: &mut Info) {
        // SAFETY: the length came with the pointer.
        let answer = unsafe { call.answer.slice(call.size as usize) };
        answer.fill(0);
        let mut put = |offset: usize, bytes: &[u8]| {
            if let Some(field) = answer.get_mut(offset..offset + bytes.len()) {
                field.copy_from_slice(bytes);
            }
        };
        match call.query {
            INFO_ACCEL_WORKING => put(0, &1u32.to_le_bytes()),
            INFO_DEVICE => {
                let model = self.gpus[self.gpus.len() - 1].model;
                put(device::PCI_ID, &model.pci_id.to_le_bytes());
                put(device::FAMILY, &model.family.to_le_bytes());
                put(device::CLOCK_KHZ, &GPU_CLOCK_KHZ.to_le_bytes());
                put(device::FIRST_ADDRESS, &(2u64 << 20).to_le_bytes());
                put(device::LAST_ADDRESS, &(1u64 << 47).to_le_bytes());
                put(device::ADDRESS_ALIGNMENT, &(PAGE as u32).to_le_bytes());
            }
            _ => {}
        }
    }

    fn object(&self, handle: u32) -> Result<Arc<Allocation>, Errno> {
        let objects = self.gem_objects.lock().unwrap();
        objects.get(&handle).cloned().ok_or(Errno(libc::ENOENT))
    }

    /// libdrm relies on an allocation having one handle, however often it is opened.
    fn open_object(&self, call: &mut Prime) -> Result<(), Errno> {
        let allocation = dmabuf::import(&self.heap, call.fd)?;
        let mut objects = self.gem_objects.lock().unwrap();
        let known = objects
            .iter()
            .find(|(_, known)| known.offset() == allocation.offset());
        call.handle = match known {
            Some((handle, _)) => *handle,
            None => objects.keys().max().unwrap_or(&0) + 1,
        };
        objects.insert(call.handle, allocation);
        Ok(())
    }

    fn describe_object(&self, call: &mut GemOp) -> Result<(), Errno> {
        if call.operation != OP_GET_CREATE_INFO {
            return Err(self.unknown(&format!("GEM operation {}", call.operation)));
        }
        let allocation = self.object(call.handle)?;
        let is_vram = allocation.flags() & flags::VRAM != 0;
        // SAFETY: this operation's pointer is to one structure.
        let answer = unsafe { call.answer.slice(1) }.first_mut();
        *answer.ok_or(Errno(libc::EFAULT))? = GemCreateInfo {
            size: allocation.size(),
            alignment: PAGE,
            domains: if is_vram { DOMAIN_VRAM } else { DOMAIN_GTT },
            domain_flags: 0,
        };
        Ok(())
    }

    fn map_object(&self, call: &GemVa) -> Result<(), Errno> {
        let allocation = self.object(call.handle)?;
        let mut memory = self.memory();
        match call.operation {
            VA_MAP if call.offset.saturating_add(call.size) > allocation.size() => Err(INVALID),
            VA_MAP => {
                let whole = Buffer::device(call.address, allocation);
                memory.add(Buffer {
                    size: call.size,
                    host: whole.host + call.offset,
                    mapped_on: !0,
                    ..whole
                });
                Ok(())
            }
            VA_UNMAP => memory
                .handle_at(call.address)
                .and_then(|handle| memory.free(handle)),
            other => Err(self.unknown(&format!("GEM address operation {other}"))),
        }
    }
}

/// libdrm calls twice: for the lengths of the texts, and then for the texts.
fn version(call: &mut Version) {
    call.numbers = [3, 57, 0];
    let values = ["amdgpu", "0", "Simulated AMD GPU"];
    for (text, value) in call.name_date_and_description.iter_mut().zip(values) {
        // SAFETY: the length came with the pointer.
        let room = unsafe { text.bytes.slice(text.length) };
        room.iter_mut()
            .zip(value.bytes())
            .for_each(|(to, byte)| *to = byte);
        text.length = value.len();
    }
}
