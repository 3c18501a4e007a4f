//! Reads what the loader and the GPU runtime would read from a binary.

pub mod alias;
pub mod dynamic;
pub mod kpack;
pub mod offload;
mod packaged;
pub mod segments;
pub mod symbols;

use object::{
    LittleEndian,
    elf::FileHeader64,
    read::elf::{FileHeader, ProgramHeader, SectionHeader},
};
use std::{collections::BTreeMap, path::PathBuf};

type Header = FileHeader64<LittleEndian>;
const ENDIAN: LittleEndian = LittleEndian;

/// The header of a 64-bit little-endian ELF file that is meant for a CPU.
fn host_header(data: &[u8]) -> Option<&Header> {
    let header = Header::parse(data)
        .ok()
        .filter(|header| header.is_little_endian())?;
    (header.e_machine(ENDIAN) != object::elf::EM_AMDGPU).then_some(header)
}

/// The kind of CPU that `data` is for, if it is a 64-bit little-endian ELF file.
pub fn machine(data: &[u8]) -> Option<u16> {
    host_header(data).map(|header| header.e_machine(ENDIAN).0)
}

/// The content of each section by name, if `data` is a whole ELF file.
pub fn sections(data: &[u8]) -> Option<BTreeMap<String, &[u8]>> {
    let table = host_header(data)?.sections(ENDIAN, data).ok()?;
    let named = table.iter().map(|section| {
        let name = String::from_utf8_lossy(table.section_name(ENDIAN, section).ok()?);
        Some((name.into_owned(), section.data(ENDIAN, data).ok()?))
    });
    named.collect()
}

/// The loader that a program asks for.
pub fn interpreter(data: &[u8]) -> Option<PathBuf> {
    let segments = host_header(data)?.program_headers(ENDIAN, data).ok()?;
    let path = segments
        .iter()
        .find_map(|segment| segment.interpreter(ENDIAN, data).ok()?)?;
    Some(String::from_utf8_lossy(path).into_owned().into())
}
