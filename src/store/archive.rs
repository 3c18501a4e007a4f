//! Archives whose bytes depend only on the file tree.

use crate::files::{self, EPOCH};
use anyhow::Result;
use fs_err as fs;
use std::{
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};
use tar::{EntryType, Header};

/// Higher levels take several times as long on LLVM's libraries, for a few percent.
const ZSTD_LEVEL: i32 = 6;

pub fn zstd_encoder<W: Write>(output: W) -> Result<zstd::Encoder<'static, W>> {
    Ok(zstd::Encoder::new(output, ZSTD_LEVEL)?)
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
        tar.append_data(&mut header, name, fs::File::open(path)?)?;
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
