//! Reads a file as the loader does, by its program headers. A file may have no section headers.

use super::{
    ENDIAN, Header,
    dynamic::{Dynamic, RunPath},
    host_header,
};
use anyhow::{Context, Result};
use object::{
    LittleEndian, ReadRef,
    elf::{self, Dyn64, ProgramHeader64, Sym64},
    read::elf::{Dyn, FileHeader, GnuHashTable, HashTable, ProgramHeader},
};

const DAMAGED: &str = "its dynamic segment is damaged";

/// On x86-64, a file that does not say gets an executable stack too.
pub fn wants_executable_stack(data: &[u8]) -> bool {
    let Some(segments) =
        host_header(data).and_then(|header| header.program_headers(ENDIAN, data).ok())
    else {
        return false;
    };
    match segments
        .iter()
        .find(|segment| segment.p_type(ENDIAN) == elf::PT_GNU_STACK)
    {
        Some(stack) => stack.p_flags(ENDIAN).contains(elf::PF_X),
        None => !segments.is_empty() && super::machine(data) == Some(elf::EM_X86_64.0),
    }
}

/// A file's dynamic segment, with the tables that it points to.
pub(super) struct Loaded<'data> {
    data: &'data [u8],
    segments: &'data [ProgramHeader64<LittleEndian>],
    entries: &'data [Dyn64<LittleEndian>],
}

impl<'data> Loaded<'data> {
    pub fn of(data: &'data [u8]) -> Result<Self> {
        let segments = host_header(data)
            .context(DAMAGED)?
            .program_headers(ENDIAN, data)?;
        let mut entries: &[_] = &[];
        for segment in segments {
            entries = segment.dynamic(ENDIAN, data)?.unwrap_or(entries);
        }
        Ok(Self {
            data,
            segments,
            entries,
        })
    }

    fn values(&self, tag: elf::DynamicTag) -> impl Iterator<Item = u64> {
        let entries = self
            .entries
            .iter()
            .take_while(|entry| entry.d_tag(ENDIAN) != elf::DT_NULL);
        entries
            .filter(move |entry| entry.d_tag(ENDIAN) == tag)
            .map(|entry| entry.d_val(ENDIAN))
    }

    /// The rest of the segment, from the address that a tag gives.
    fn table(&self, tag: elf::DynamicTag) -> Option<&'data [u8]> {
        let address = self.values(tag).next()?;
        let mut loaded = self
            .segments
            .iter()
            .filter(|segment| segment.p_type(ENDIAN) == elf::PT_LOAD);
        loaded.find_map(|segment| {
            let offset = usize::try_from(address.checked_sub(segment.p_vaddr(ENDIAN))?).ok()?;
            segment
                .data(ENDIAN, self.data)
                .ok()?
                .get(offset..)
                .filter(|rest| !rest.is_empty())
        })
    }

    pub fn string(&self, offset: u64) -> Result<&'data [u8]> {
        let rest = self
            .table(elf::DT_STRTAB)
            .and_then(|table| table.get(offset as usize..));
        rest.and_then(|rest| rest.split(|byte| *byte == 0).next())
            .context(DAMAGED)
    }

    fn texts(&self, tag: elf::DynamicTag) -> Result<Vec<String>> {
        self.values(tag)
            .map(|offset| Ok(String::from_utf8_lossy(self.string(offset)?).into_owned()))
            .collect()
    }

    pub fn symbols(&self) -> Result<&'data [Sym64<LittleEndian>]> {
        let (Some(table), Some(count)) = (self.table(elf::DT_SYMTAB), self.symbol_count()) else {
            return Ok(&[]);
        };
        table.read_slice_at(0, count as usize).ok().context(DAMAGED)
    }

    fn symbol_count(&self) -> Option<u32> {
        match self.table(elf::DT_HASH) {
            Some(table) => Some(
                HashTable::<Header>::parse(ENDIAN, table)
                    .ok()?
                    .symbol_table_length(),
            ),
            None => GnuHashTable::<Header>::parse(ENDIAN, self.table(elf::DT_GNU_HASH)?)
                .ok()?
                .symbol_table_length(ENDIAN),
        }
    }
}

/// Unlike `dynamic::read`, this gives no symbol versions, and no room to rewrite the run path in.
pub fn dynamic(data: &[u8]) -> Result<Dynamic> {
    let loaded = Loaded::of(data)?;
    let run_path = |tag, inherited| -> Result<_> {
        Ok(loaded.texts(tag)?.pop().map(|text| RunPath {
            text,
            inherited,
            offset: 0,
            room: 0,
        }))
    };
    Ok(Dynamic {
        soname: loaded.texts(elf::DT_SONAME)?.pop(),
        needed: loaded.texts(elf::DT_NEEDED)?,
        run_path: run_path(elf::DT_RUNPATH, false)?.or(run_path(elf::DT_RPATH, true)?),
        skips_default_folders: loaded
            .values(elf::DT_FLAGS_1)
            .any(|flags| flags & elf::DF_1_NODEFLIB.0 != 0),
        ..Dynamic::default()
    })
}
