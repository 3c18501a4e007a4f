//! Reads what the loader and the GPU runtime would read from a binary.

pub mod dynamic;
pub mod offload;

use object::{LittleEndian, elf::FileHeader64, read::elf::FileHeader};

type Header = FileHeader64<LittleEndian>;
const ENDIAN: LittleEndian = LittleEndian;

/// The header of a 64-bit little-endian ELF file that is meant for a CPU.
fn host_header(data: &[u8]) -> Option<&Header> {
    let header = Header::parse(data).ok().filter(|header| header.is_little_endian())?;
    (header.e_machine(ENDIAN) != object::elf::EM_AMDGPU).then_some(header)
}
