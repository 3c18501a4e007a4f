//! The GPU targets that a file holds code for, from clang's offload bundles.

use super::{ENDIAN, host_header};
use anyhow::{Context, Result, bail, ensure};
use object::read::{
    archive::ArchiveFile,
    elf::{FileHeader, SectionHeader},
};
use std::{collections::BTreeSet, io::Read};

const PLAIN: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";
const LONGEST_ID: u64 = 256;
const MOST_ENTRIES: u64 = 4096;

/// The target ids in an ELF file or a static library; none for any other file.
pub fn targets(data: &[u8]) -> Result<BTreeSet<String>> {
    let mut ids = Vec::new();
    if data.starts_with(b"!<arch>\n") {
        for member in ArchiveFile::parse(data)?.members() {
            // Members are aligned to two bytes, and ELF's headers need eight.
            let member = member?.data(data)?.to_vec();
            read_elf(&member, &mut ids)?;
        }
    } else {
        read_elf(data, &mut ids)?;
    }
    // An id is `KIND-TRIPLE-TARGET`; the host's entry has no target.
    let canonical = |id: &String| {
        let target = &id[id.find("-gfx")? + 1..];
        Some(target.parse::<crate::target::Target>().map_or(target.to_owned(), |t| t.to_string()))
    };
    Ok(ids.iter().filter_map(canonical).collect())
}

fn read_elf(data: &[u8], ids: &mut Vec<String>) -> Result<()> {
    let Some(header) = host_header(data) else { return Ok(()) };
    let sections = header.sections(ENDIAN, data)?;
    for section in sections.iter() {
        let name = sections.section_name(ENDIAN, section)?;
        if name == b".hip_fatbin" {
            read_bundles(section.data(ENDIAN, data)?, ids).context("its device code is damaged")?;
        } else if let Some(id) = name.strip_prefix(PLAIN) {
            // Relocatable device code has a section for each target.
            ids.push(String::from_utf8_lossy(id).into_owned());
        }
    }
    Ok(())
}

/// The section holds a bundle for each translation unit, with zeros between them.
fn read_bundles(mut section: &[u8], ids: &mut Vec<String>) -> Result<()> {
    while let Some(start) = section.iter().position(|byte| *byte != 0) {
        section = &section[start..];
        let length = match section.strip_prefix(COMPRESSED) {
            Some(rest) => read_compressed(rest, ids)?,
            None => read_plain(&mut &*section, ids)?,
        };
        let rest = usize::try_from(length).ok().and_then(|length| section.get(length.max(1)..));
        section = rest.context("a bundle is cut short")?;
    }
    Ok(())
}

fn number<const BYTES: usize>(input: &mut dyn Read) -> Result<u64> {
    let mut bytes = [0; 8];
    input.read_exact(&mut bytes[..BYTES])?;
    Ok(u64::from_le_bytes(bytes))
}

/// Reads only the table at a bundle's start, and returns the bundle's length.
fn read_plain(input: &mut dyn Read, ids: &mut Vec<String>) -> Result<u64> {
    let mut magic = [0; PLAIN.len()];
    input.read_exact(&mut magic)?;
    let count = number::<8>(input)?;
    ensure!(magic == PLAIN && count <= MOST_ENTRIES, "this is not an offload bundle");
    let (mut table_end, mut code_end) = (PLAIN.len() as u64 + 8, 0);
    for _ in 0..count {
        let (offset, size, id_length) =
            (number::<8>(input)?, number::<8>(input)?, number::<8>(input)?);
        ensure!(id_length <= LONGEST_ID, "an entry's id is too long");
        let id = std::io::read_to_string(input.take(id_length))?;
        table_end += 24 + id_length;
        if size > 0 {
            ids.push(id);
            code_end = offset.saturating_add(size).max(code_end);
        }
    }
    Ok(table_end.max(code_end))
}

/// `input` follows the magic. Returns the compressed bundle's length.
fn read_compressed(mut input: &[u8], ids: &mut Vec<String>) -> Result<u64> {
    let whole = (COMPRESSED.len() + input.len()) as u64;
    let (version, method) = (number::<2>(&mut input)?, number::<2>(&mut input)?);
    let (length, _uncompressed) = match version {
        1 => (whole, number::<4>(&mut input)?),
        2 => (number::<4>(&mut input)?, number::<4>(&mut input)?),
        3 => (number::<8>(&mut input)?, number::<8>(&mut input)?),
        _ => bail!("compressed bundles of version {version} are unknown"),
    };
    let _hash = number::<8>(&mut input)?;
    match method {
        0 => read_plain(&mut flate2::bufread::ZlibDecoder::new(input), ids)?,
        1 => {
            let mut decoder = zstd::Decoder::with_buffer(input)?;
            // clang's window is as large as the bundle, which is past zstd's default limit.
            decoder.window_log_max(31)?;
            read_plain(&mut decoder, ids)?
        }
        _ => bail!("compression method {method} is unknown"),
    };
    Ok(length)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bundle(id: &str) -> Vec<u8> {
        let offset = PLAIN.len() + 32 + id.len();
        let numbers = [1, offset, 4, id.len()].map(|n| (n as u64).to_le_bytes()).concat();
        [PLAIN, &numbers, id.as_bytes(), b"code"].concat()
    }

    #[test]
    fn plain_and_compressed_bundles_follow_one_another() {
        let packed = zstd::encode_all(&*bundle("hipv4-amdgcn-amd-amdhsa--gfx942"), 0).unwrap();
        let length = (24 + packed.len() as u32).to_le_bytes();
        let compressed = [COMPRESSED, &[2, 0, 1, 0], &length, &[0; 12], &packed].concat();
        let plain = bundle("hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+");
        let mut ids = Vec::new();
        read_bundles(&[&compressed[..], &[0; 9], &plain, &[0]].concat(), &mut ids).unwrap();
        assert!(ids.len() == 2 && ids[0].ends_with("gfx942") && ids[1].ends_with("xnack+"));
    }

    #[test]
    fn a_bundle_cut_anywhere_is_an_error() {
        let whole = bundle("hipv4-amdgcn-amd-amdhsa--gfx90a");
        for length in 1..whole.len() {
            assert!(read_bundles(&whole[..length], &mut Vec::new()).is_err(), "{length}");
        }
    }
}
