//! Archives whose bytes depend only on the file tree.

use crate::{
    files::{self, EPOCH},
    host::threads,
};
use anyhow::Result;
use fs_err as fs;
use std::{
    io::{self, BufReader, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};
use tar::{EntryType, Header};

/// Higher levels take several times as long on LLVM's libraries, for a few percent.
const ZSTD_LEVEL: i32 = 6;

/// With the default of 8 KiB, system calls take a good part of the time.
const BUFFER_BYTES: u64 = 128 << 10;

pub fn zstd_encoder<W: Write>(output: W) -> Result<zstd::Encoder<'static, W>> {
    zstd_encoder_with(threads::count() as u32, output)
}

/// zstd gives the same bytes for any number of workers but zero.
fn zstd_encoder_with<W: Write>(workers: u32, output: W) -> Result<zstd::Encoder<'static, W>> {
    let mut encoder = zstd::Encoder::new(output, ZSTD_LEVEL)?;
    encoder.multithread(workers)?;
    Ok(encoder)
}

/// Writes `tree` as the folder `top`, sorted, with one owner and one time. `top` may be empty.
pub fn write_tar(tree: &Path, top: &Path, output: &mut dyn Write) -> Result<()> {
    let entries = files::walk(tree)?.into_iter();
    write_dated_entries(tree, entries.map(|(path, _)| (path, EPOCH)), top, output)
}

/// Like `write_tar`, for only these paths in the tree, each with its own time.
pub fn write_dated_entries(
    tree: &Path,
    entries: impl Iterator<Item = (PathBuf, i64)>,
    top: &Path,
    output: &mut dyn Write,
) -> Result<()> {
    let mut tar = tar::Builder::new(output);
    if top != Path::new("") {
        let mut header = new_header(EntryType::Directory, 0o755, 0);
        tar.append_data(&mut header, top, io::empty())?;
    }
    for (relative, time) in entries {
        let date = |header: &mut Header| header.set_mtime(time as u64);
        append(&mut tar, &tree.join(&relative), &top.join(relative), date)?;
    }
    Ok(tar.finish()?)
}

/// Appends what is at `path` under `name`. `adjust` may change the mode and owner in its header.
pub fn append(
    tar: &mut tar::Builder<impl Write>,
    path: &Path,
    name: &Path,
    adjust: impl FnOnce(&mut Header),
) -> Result<()> {
    let metadata = fs::symlink_metadata(path)?;
    let mut header = if metadata.is_dir() {
        new_header(EntryType::Directory, 0o755, 0)
    } else if metadata.is_symlink() {
        new_header(EntryType::Symlink, 0o777, 0)
    } else {
        let is_executable = metadata.permissions().mode() & 0o100 != 0;
        let mode = if is_executable { 0o755 } else { 0o644 };
        new_header(EntryType::Regular, mode, metadata.len())
    };
    adjust(&mut header);
    if metadata.is_dir() {
        tar.append_data(&mut header, name, io::empty())?;
    } else if metadata.is_symlink() {
        let target = fs::read_link(path)?;
        // `append_link` normalizes a short target, which would change the tree. It is only for
        // targets that are too long for the header.
        match header.set_link_name_literal(target.as_os_str().as_encoded_bytes()) {
            Ok(()) => tar.append_data(&mut header, name, io::empty())?,
            Err(_) => tar.append_link(&mut header, name, target)?,
        }
    } else {
        let capacity = metadata.len().min(BUFFER_BYTES) as usize;
        let content = BufReader::with_capacity(capacity, fs::File::open(path)?);
        tar.append_data(&mut header, name, content)?;
    }
    Ok(())
}

fn new_header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(EPOCH as u64);
    header
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compressed_bytes_do_not_depend_on_the_number_of_cores() {
        // Enough for several of zstd's jobs, which take 8 MiB each at this level.
        let lines = (0..30_000).map(|number| format!("{number:>999}\n"));
        let content = lines.collect::<String>().into_bytes();
        let [one, three] = [1, 3].map(|workers| {
            let mut encoder = zstd_encoder_with(workers, Vec::new()).unwrap();
            encoder.write_all(&content).unwrap();
            encoder.finish().unwrap()
        });
        assert!(one == three);
        assert!(zstd::decode_all(&*one).unwrap() == content);
    }
}
