//! The libraries that an ELF file needs, and where it looks for them.

use super::{ENDIAN, host_header};
use anyhow::Result;
use object::{
    elf,
    read::elf::{FileHeader, SectionHeader, Sym},
};

#[derive(Default)]
pub struct Dynamic {
    pub soname: Option<String>,
    pub needed: Vec<String>,
    pub run_path: Option<RunPath>,
    /// Each library, with a symbol version that the file needs from that library.
    pub versions: Vec<(String, String)>,
    /// The entries of `versions` that are weak: the file loads even if the library lacks them.
    pub weak_versions: Vec<(String, String)>,
    pub defined_versions: Vec<String>,
    /// Linked with `-z nodefaultlib`.
    pub skips_default_folders: bool,
}

pub struct RunPath {
    pub text: String,
    /// An RPATH, which also serves the libraries below this file, and not a RUNPATH.
    pub inherited: bool,
    /// Where the text is in the file.
    pub offset: u64,
    /// How many bytes there may be overwritten, the final NUL included.
    pub room: usize,
}

/// `None` unless `data` is a dynamically linked file for the host.
pub fn read(data: &[u8]) -> Result<Option<Dynamic>> {
    let Some(header) = host_header(data) else {
        return Ok(None);
    };
    let sections = header.sections(ENDIAN, data)?;
    let Some((_, strings_index)) = sections.dynamic(ENDIAN, data)? else {
        return Ok(None);
    };
    let table = sections.dynamic_table(ENDIAN, data)?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let mut dynamic = Dynamic::default();
    for entry in table.iter().filter(|entry| entry.tag == elf::DT_NEEDED) {
        dynamic.needed.push(text(table.string(entry)?));
    }

    if let Some((mut needs, link)) = sections.gnu_verneed(ENDIAN, data)? {
        let strings = sections.strings(ENDIAN, data, link)?;
        while let Some((need, mut versions)) = needs.next()? {
            let library = text(need.file(ENDIAN, strings)?);
            while let Some(version) = versions.next()? {
                let need = (library.clone(), text(version.name(ENDIAN, strings)?));
                if version.vna_flags.get(ENDIAN).contains(elf::VER_FLG_WEAK) {
                    dynamic.weak_versions.push(need.clone());
                }
                dynamic.versions.push(need);
            }
        }
    }
    if let Some((mut definitions, link)) = sections.gnu_verdef(ENDIAN, data)? {
        let strings = sections.strings(ENDIAN, data, link)?;
        while let Some((_, mut names)) = definitions.next()? {
            if let Some(name) = names.next()? {
                dynamic
                    .defined_versions
                    .push(text(name.name(ENDIAN, strings)?));
            }
        }
    }

    let tagged = |tag| table.iter().find(|entry| entry.tag == tag);
    dynamic.soname = tagged(elf::DT_SONAME)
        .map(|entry| table.string(entry))
        .transpose()?
        .map(text);
    dynamic.skips_default_folders =
        tagged(elf::DT_FLAGS_1).is_some_and(|entry| entry.val & elf::DF_1_NODEFLIB.0 != 0);
    if let Some(entry) = tagged(elf::DT_RUNPATH).or(tagged(elf::DT_RPATH)) {
        let bytes = table.string(entry)?;
        // A linker may let another name share the end of this string.
        let symbols = sections.symbols(ENDIAN, data, elf::SHT_DYNSYM)?;
        let names = symbols
            .iter()
            .map(|symbol| u64::from(symbol.st_name(ENDIAN)));
        let strings = table.iter().filter(|other| other.is_string());
        let starts = names.chain(strings.map(|other| other.val));
        let next_start = starts.filter(|start| *start > entry.val).min();
        let mut room = bytes.len() + 1;
        if let Some(start) = next_start {
            room = room.min((start - entry.val) as usize);
        }
        dynamic.run_path = Some(RunPath {
            text: text(bytes),
            inherited: entry.tag == elf::DT_RPATH,
            offset: sections.section(strings_index)?.sh_offset(ENDIAN) + entry.val,
            room,
        });
    }
    Ok(Some(dynamic))
}
