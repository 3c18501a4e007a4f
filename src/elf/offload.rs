//! The GPU targets that a file holds code for, from clang's offload bundles.

use super::{ENDIAN, host_header, packaged};
use crate::gpu;
use anyhow::{Context, Result, bail, ensure};
use flate2::bufread::ZlibDecoder;
use object::read::{
    archive::ArchiveFile,
    elf::{FileHeader, SectionHeader},
};
use std::{collections::BTreeSet, io::Read};

pub const SECTION: &str = ".hip_fatbin";
const ARCHIVE: &[u8] = b"!<arch>\n";
const PLAIN: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";
const ZLIB: u64 = 0;
const ZSTD: u64 = 1;
const CUT_SHORT: &str = "a bundle is cut short";
const LONGEST_ID: u64 = 256;
const MOST_ENTRIES: u64 = 4096;

/// Code that the runtime compiles for whichever GPU it finds.
pub const PORTABLE: &str = "amdgcnspirv";

/// The target ids that one translation unit has code for.
pub type Bundle = BTreeSet<String>;

/// The processors' target ids in an ELF file or a static library; none for any other file.
pub fn targets(data: &[u8]) -> Result<BTreeSet<String>> {
    Ok(embedded(data)?
        .into_iter()
        .flatten()
        .filter(|target| target != PORTABLE)
        .collect())
}

/// Whether `data` is a static library, or a bundle in a file of its own.
pub fn is_container(data: &[u8]) -> bool {
    [ARCHIVE, PLAIN, COMPRESSED]
        .iter()
        .any(|magic| data.starts_with(magic))
}

/// The bundles in an ELF file, a static library or a file of bundles.
pub fn bundles(data: &[u8]) -> Result<Vec<Bundle>> {
    if data.starts_with(PLAIN) || data.starts_with(COMPRESSED) {
        read_bundles(data)
    } else {
        embedded(data)
    }
}

fn embedded(data: &[u8]) -> Result<Vec<Bundle>> {
    if !data.starts_with(ARCHIVE) {
        return read_elf(data);
    }
    let mut bundles = Vec::new();
    for member in ArchiveFile::parse(data)?.members() {
        let member = member?.data(data)?;
        if member.starts_with(PLAIN) || member.starts_with(COMPRESSED) {
            bundles.extend(read_bundles(member)?);
        } else {
            // Members are aligned to two bytes, and ELF's headers need eight.
            let aligned = member.to_vec();
            bundles.extend(read_elf(&aligned)?);
        }
    }
    Ok(bundles)
}

/// Whether an ELF file or a static library has offload binaries that `bundles` cannot read.
pub fn has_unread_code(data: &[u8]) -> bool {
    if let Ok(archive) = ArchiveFile::parse(data) {
        let members = archive
            .members()
            .filter_map(|member| member.ok()?.data(data).ok());
        return members
            .map(<[u8]>::to_vec)
            .any(|member| has_unread_section(&member));
    }
    has_unread_section(data)
}

fn has_unread_section(data: &[u8]) -> bool {
    let sections = super::sections(data).unwrap_or_default();
    sections
        .get(packaged::SECTION)
        .is_some_and(|section| packaged::targets(section).is_none())
}

/// An id is `KIND-TRIPLE-TARGET`; the host's entry has no target.
fn target_of(id: &str) -> Option<String> {
    if id.ends_with(PORTABLE) {
        return Some(PORTABLE.to_owned());
    }
    let dash = id.find("-gfx")?;
    Some(gpu::canonical(&id[dash + 1..]))
}

fn read_elf(data: &[u8]) -> Result<Vec<Bundle>> {
    let Some(header) = host_header(data) else {
        return Ok(Vec::new());
    };
    let sections = header.sections(ENDIAN, data)?;
    let mut bundles = Vec::new();
    let mut relocatable = Bundle::new();
    for section in sections.iter() {
        let name = sections.section_name(ENDIAN, section)?;
        if name == SECTION.as_bytes() {
            let content = section.data(ENDIAN, data)?;
            bundles.extend(read_bundles(content).context("its device code is damaged")?);
        } else if name == packaged::SECTION.as_bytes() {
            relocatable.extend(packaged::targets(section.data(ENDIAN, data)?).unwrap_or_default());
        } else if let Some(id) = name.strip_prefix(PLAIN) {
            // Relocatable device code has a section for each target.
            relocatable.extend(target_of(&String::from_utf8_lossy(id)));
        }
    }
    if !relocatable.is_empty() {
        bundles.push(relocatable);
    }
    Ok(bundles)
}

/// The section holds a bundle for each translation unit, with zeros between them.
fn read_bundles(mut section: &[u8]) -> Result<Vec<Bundle>> {
    let mut bundles = Vec::new();
    while let Some(start) = section.iter().position(|byte| *byte != 0) {
        section = &section[start..];
        let (bundle, length) = match section.strip_prefix(COMPRESSED) {
            Some(rest) => read_compressed(rest)?,
            None => read_plain(&mut &*section)?,
        };
        let rest = usize::try_from(length)
            .ok()
            .and_then(|length| section.get(length..));
        section = rest.context(CUT_SHORT)?;
        bundles.push(bundle);
    }
    Ok(bundles)
}

fn number<const BYTES: usize>(input: &mut dyn Read) -> Result<u64> {
    let mut bytes = [0; 8];
    input.read_exact(&mut bytes[..BYTES]).context(CUT_SHORT)?;
    Ok(u64::from_le_bytes(bytes))
}

/// Reads only the table at a bundle's start, and returns the bundle with its length.
fn read_plain(input: &mut dyn Read) -> Result<(Bundle, u64)> {
    let mut magic = [0; PLAIN.len()];
    input.read_exact(&mut magic).context(CUT_SHORT)?;
    let count = number::<8>(input)?;
    ensure!(
        magic == PLAIN && count <= MOST_ENTRIES,
        "this is not an offload bundle"
    );
    let mut bundle = Bundle::new();
    let mut table_end = PLAIN.len() as u64 + 8;
    let mut code_end = 0;
    for _ in 0..count {
        let offset = number::<8>(input)?;
        let size = number::<8>(input)?;
        let id_length = number::<8>(input)?;
        ensure!(id_length <= LONGEST_ID, "an entry's id is too long");
        let id = std::io::read_to_string(input.take(id_length))?;
        table_end += 24 + id_length;
        if size > 0 {
            bundle.extend(target_of(&id));
            code_end = offset.saturating_add(size).max(code_end);
        }
    }
    Ok((bundle, table_end.max(code_end)))
}

/// `input` follows the magic. Only the table is unpacked, however large the code is.
fn read_compressed(mut input: &[u8]) -> Result<(Bundle, u64)> {
    let whole = COMPRESSED.len() + input.len();
    let version = number::<2>(&mut input)?;
    let method = number::<2>(&mut input)?;
    let (stated, unpacked) = match version {
        1 => (None, number::<4>(&mut input)?),
        2 => (Some(number::<4>(&mut input)?), number::<4>(&mut input)?),
        3 => (Some(number::<8>(&mut input)?), number::<8>(&mut input)?),
        _ => bail!("compressed bundles of version {version} are unknown"),
    };
    let _hash = number::<8>(&mut input)?;
    let header = (whole - input.len()) as u64;
    let (bundle, needed) = match method {
        ZLIB => read_plain(&mut ZlibDecoder::new(input))?,
        ZSTD => {
            let mut decoder = zstd::Decoder::with_buffer(input)?;
            // clang's window is as large as the bundle, which is past zstd's default limit.
            decoder.window_log_max(31)?;
            read_plain(&mut decoder)?
        }
        _ => bail!("compression method {method} is unknown"),
    };
    let length = match stated {
        Some(length) => length,
        None => header + stream_length(input, method)?,
    };
    ensure!(needed <= unpacked && length > header, CUT_SHORT);
    Ok((bundle, length))
}

/// Version 1 does not state its length, and another bundle may follow it.
fn stream_length(input: &[u8], method: u64) -> Result<u64> {
    if method == ZSTD {
        let length = zstd::zstd_safe::find_frame_compressed_size(input);
        return Ok(length.ok().context(CUT_SHORT)? as u64);
    }
    let mut decoder = ZlibDecoder::new(input);
    std::io::copy(&mut decoder, &mut std::io::sink()).context(CUT_SHORT)?;
    Ok(decoder.total_in())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::properties::{damaged, seeded};
    use proptest::prelude::*;

    fn plain(target: &str) -> Vec<u8> {
        let id = format!("hipv4-amdgcn-amd-amdhsa--{target}");
        let offset = PLAIN.len() + 32 + id.len();
        let numbers = [1, offset, 4, id.len()]
            .map(|n| (n as u64).to_le_bytes())
            .concat();
        [PLAIN, &numbers, id.as_bytes(), b"code"].concat()
    }

    fn compressed(plain: &[u8], version: u8, method: u64) -> Vec<u8> {
        let mut packed = Vec::new();
        match method {
            ZSTD => packed = zstd::encode_all(plain, 0).unwrap(),
            _ => {
                let mut encoder = flate2::read::ZlibEncoder::new(plain, Default::default());
                encoder.read_to_end(&mut packed).unwrap();
            }
        }
        let sizes = match version {
            1 => (plain.len() as u32).to_le_bytes().to_vec(),
            2 => [24 + packed.len(), plain.len()]
                .map(|n| (n as u32).to_le_bytes())
                .concat(),
            _ => [32 + packed.len(), plain.len()]
                .map(|n| (n as u64).to_le_bytes())
                .concat(),
        };
        [
            COMPRESSED,
            &[version, 0, method as u8, 0],
            &sizes,
            &[0; 8],
            &packed,
        ]
        .concat()
    }

    fn every_form(target: &str) -> Vec<Vec<u8>> {
        let plain = plain(target);
        let versions = |method| [1, 2, 3].map(|version| compressed(&plain, version, method));
        [ZLIB, ZSTD]
            .into_iter()
            .flat_map(versions)
            .chain([plain.clone()])
            .collect()
    }

    #[test]
    fn bundles_of_every_form_follow_one_another() {
        for first in every_form("gfx942") {
            let section = [&first[..], &[0; 9], &plain("gfx90a:xnack+"), &[0]].concat();
            let expected = ["gfx942", "gfx90a:xnack+"].map(|id| Bundle::from([id.into()]));
            assert_eq!(read_bundles(&section).unwrap(), expected);
        }
    }

    #[test]
    fn a_bundle_cut_anywhere_is_an_error() {
        for whole in every_form("gfx90a") {
            for length in 1..whole.len() {
                assert!(
                    read_bundles(&whole[..length]).is_err(),
                    "{length} of {whole:?}"
                );
            }
        }
    }

    #[test]
    fn a_table_that_promises_more_than_was_compressed_is_an_error() {
        let plain = plain("gfx90a");
        assert!(read_bundles(&compressed(&plain[..plain.len() - 1], 3, ZSTD)).is_err());
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn damage_gives_an_error_or_no_more_bundles_than_there_is_room_for(
            section in prop::sample::select(every_form("gfx90a")).prop_flat_map(damaged)
        ) {
            let count = read_bundles(&section).map_or(0, |bundles| bundles.len());
            prop_assert!(count * PLAIN.len() <= section.len());
        }
    }
}
