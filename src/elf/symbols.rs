//! The symbols that an ELF file takes from others, and those that it offers.

use super::{ENDIAN, host_header, segments::Loaded};
use anyhow::Result;
use object::{
    elf,
    read::elf::{FileHeader, SectionHeader, Sym},
};
use std::collections::HashSet;

pub struct Symbol<'data> {
    pub name: &'data [u8],
    pub version: Option<&'data [u8]>,
    /// The library that a needed version is asked of.
    pub library: Option<&'data [u8]>,
}

#[derive(Default)]
pub struct Symbols<'data> {
    /// Weak references are left out, since a file works without them.
    pub needed: Vec<Symbol<'data>>,
    pub defined: Vec<Symbol<'data>>,
}

impl<'data> Symbols<'data> {
    fn add(&mut self, entry: &elf::Sym64<object::LittleEndian>, symbol: Symbol<'data>) {
        match (entry.is_undefined(ENDIAN), entry.is_weak()) {
            (false, _) => self.defined.push(symbol),
            (true, false) => self.needed.push(symbol),
            (true, true) => {}
        }
    }
}

pub fn read(data: &[u8]) -> Result<Symbols<'_>> {
    let mut symbols = Symbols::default();
    let Some(header) = host_header(data) else {
        return Ok(symbols);
    };
    let sections = header.sections(ENDIAN, data)?;
    if sections.is_empty() {
        return from_segments(data);
    }
    let table = sections.symbols(ENDIAN, data, elf::SHT_DYNSYM)?;
    let versions = sections.versions(ENDIAN, data)?.unwrap_or_default();
    // A program has room for a library's variable, which the loader copies in.
    let mut copied = HashSet::new();
    for section in sections.iter() {
        for relocation in section
            .rela(ENDIAN, data)?
            .iter()
            .flat_map(|(entries, _)| *entries)
        {
            if [elf::R_X86_64_COPY, elf::R_AARCH64_COPY].contains(&relocation.r_type(ENDIAN, false))
            {
                copied.insert(relocation.r_sym(ENDIAN, false) as usize);
            }
        }
    }
    for (index, entry) in table.enumerate().filter(|(_, entry)| !entry.is_local()) {
        let version = versions.version(versions.version_index(ENDIAN, index).index())?;
        let symbol = Symbol {
            name: table.symbol_name(ENDIAN, entry)?,
            version: version.map(|version| version.name()),
            library: version.and_then(|version| version.file()),
        };
        if copied.contains(&index.0) {
            symbols.needed.push(symbol);
        } else {
            symbols.add(entry, symbol);
        }
    }
    Ok(symbols)
}

/// For a file without section headers. Its symbols are read without their versions.
fn from_segments(data: &[u8]) -> Result<Symbols<'_>> {
    let loaded = Loaded::of(data)?;
    let mut symbols = Symbols::default();
    for entry in loaded.symbols()?.iter().filter(|entry| !entry.is_local()) {
        let symbol = Symbol {
            name: loaded.string(entry.st_name(ENDIAN).into())?,
            version: None,
            library: None,
        };
        symbols.add(entry, symbol);
    }
    Ok(symbols)
}
