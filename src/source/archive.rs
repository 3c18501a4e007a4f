//! Reads the entries of tar, zip and Debian archives. The format is told from the content.

use super::limits::Unpacked;
use anyhow::{Result, bail, ensure};
use fs_err as fs;
use std::{
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

const LZMA_MEMORY_KIB: u32 = 2 << 20;
/// With the default of 8 KiB, system calls take a good part of the time.
pub const BUFFER_BYTES: usize = 128 << 10;

pub enum Content<'a> {
    Folder,
    File {
        executable: bool,
        data: &'a mut dyn Read,
    },
    Symlink(PathBuf),
    /// Another entry's path.
    HardLink(PathBuf),
}

pub type Visitor<'a> = &'a mut dyn FnMut(&Path, Content) -> Result<()>;

#[derive(PartialEq)]
pub enum Format {
    Tar,
    Zip,
    Deb,
}

pub fn format(archive: &Path) -> Result<Format> {
    Ok(match BufReader::new(fs::File::open(archive)?).fill_buf()? {
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Format::Zip,
        start if start.starts_with(b"!<arch>\n") => Format::Deb,
        _ => Format::Tar,
    })
}

pub fn read(archive: &Path, visit: Visitor) -> Result<()> {
    let file = BufReader::with_capacity(BUFFER_BYTES, fs::File::open(archive)?);
    match format(archive)? {
        Format::Tar => read_tar(file, visit),
        Format::Zip => read_zip(file, visit),
        Format::Deb => {
            let mut members = ar::Archive::new(file);
            while let Some(member) = members.next_entry().transpose()? {
                if member.header().identifier().starts_with(b"data.tar") {
                    return read_tar(BufReader::new(member), visit);
                }
            }
            bail!("this Debian package has no data.tar")
        }
    }
}

pub fn decompress<'a>(mut input: impl BufRead + 'a) -> Result<Box<dyn Read + 'a>> {
    Ok(match input.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Box::new(lzma_rust2::XzReader::new(input, true)),
        [b'B', b'Z', b'h', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
        // pzstd starts with a frame that is to be skipped.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let mut decoder = zstd::Decoder::with_buffer(input)?;
            // As `zstd --long=31` makes it.
            decoder.window_log_max(31)?;
            Box::new(decoder)
        }
        [b'L', b'Z', b'I', b'P', 1, ..] => Box::new(lzma_rust2::LzipReader::new(input)),
        [0x5d, 0, 0, ..] => Box::new(lzma_rust2::LzmaReader::new_mem_limit(
            input,
            LZMA_MEMORY_KIB,
            None,
        )?),
        _ => Box::new(input),
    })
}

fn read_tar(input: impl BufRead, visit: Visitor) -> Result<()> {
    let mut tar = tar::Archive::new(decompress(input)?);
    let mut unpacked = Unpacked::default();
    for entry in tar.entries()? {
        // The tar crate's error is dropped, since it quotes raw bytes of the file.
        let Ok(mut entry) = entry else {
            bail!(
                diagnostic!("this is not a whole tar, zip or .deb archive").hint(
                    "tar may be plain, or compressed with gzip, xz, bzip2, zstd, lzip or lzma"
                )
            );
        };
        unpacked.admit(1, entry.size())?;
        if entry.header().entry_type().is_pax_global_extensions() {
            continue;
        }
        let path = entry.path()?.into_owned();
        let mut extensions = entry.pax_extensions()?.into_iter().flatten().flatten();
        if extensions.any(|extension| extension.key_bytes().starts_with(b"GNU.sparse.")) {
            bail!(
                diagnostic!("entry `{}` is a sparse file in pax format", path.display())
                    .hint("make the archive without --sparse")
            );
        }
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        let executable = entry.header().mode().is_ok_and(|mode| mode & 0o100 != 0);
        let content = match entry.header().entry_type() {
            tar::EntryType::Directory => Content::Folder,
            tar::EntryType::Symlink => Content::Symlink(target),
            tar::EntryType::Link => Content::HardLink(target),
            // Old archives mark a folder only by its last character.
            _ if entry.path_bytes().ends_with(b"/") => Content::Folder,
            tar::EntryType::Regular | tar::EntryType::Continuous | tar::EntryType::GNUSparse => {
                Content::File {
                    executable,
                    data: &mut entry,
                }
            }
            _ => bail!(
                "entry `{}` is neither a file, a folder nor a link",
                path.display()
            ),
        };
        visit(&path, content)?;
    }
    Ok(())
}

fn read_zip(file: BufReader<fs::File>, visit: Visitor) -> Result<()> {
    const LONGEST_LINK: u64 = 4096;
    let mut zip = zip::ZipArchive::new(file)?;
    let mut unpacked = Unpacked::default();
    unpacked.admit(zip.len() as u64, 0)?;
    for index in 0..zip.len() {
        let entry = zip.by_index(index)?;
        let size = entry.size();
        unpacked.admit(0, size)?;
        let path = PathBuf::from(entry.name()?.replace('\\', "/"));
        let executable = entry.unix_mode().is_some_and(|mode| mode & 0o100 != 0);
        if entry.is_dir() {
            visit(&path, Content::Folder)?;
        } else if entry.is_symlink() {
            ensure!(
                entry.size() < LONGEST_LINK,
                "link `{}` is too long",
                path.display()
            );
            let target = std::io::read_to_string(entry.take(LONGEST_LINK))?;
            visit(&path, Content::Symlink(target.into()))?;
        } else {
            // Allow one byte more than stated: the checksum is verified only by a read at the end,
            // and an entry that yields that byte is larger than it says.
            let mut data = entry.take(size + 1);
            visit(
                &path,
                Content::File {
                    executable,
                    data: &mut data,
                },
            )?;
            ensure!(
                data.limit() > 0,
                "entry `{}` is larger than it says",
                path.display()
            );
        }
    }
    Ok(())
}
