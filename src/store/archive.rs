//! Archives whose bytes depend only on the file tree.

use crate::files::{self, EPOCH};
use anyhow::Result;
use fs_err as fs;
use std::{
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};
use tar::{EntryType, Header};

/// Higher levels take several times as long on LLVM's libraries, for a few percent.
const ZSTD_LEVEL: i32 = 6;

pub fn zstd_encoder<W: Write>(output: W) -> Result<zstd::Encoder<'static, W>> {
    Ok(zstd::Encoder::new(output, ZSTD_LEVEL)?)
}

/// Writes `tree` as the folder `top`, sorted, with one owner and one time. `top` may be empty.
pub fn write_tar(tree: &Path, top: &Path, output: &mut dyn Write) -> Result<()> {
    let mut tar = tar::Builder::new(output);
    let header = |kind, mode, size| {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(size);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(EPOCH as u64);
        header
    };
    if top != Path::new("") {
        tar.append_data(
            &mut header(EntryType::Directory, 0o755, 0),
            top,
            io::empty(),
        )?;
    }
    for (name, kind) in files::walk(tree)? {
        let (path, name) = (tree.join(&name), top.join(name));
        if kind.is_dir() {
            tar.append_data(
                &mut header(EntryType::Directory, 0o755, 0),
                name,
                io::empty(),
            )?;
        } else if kind.is_symlink() {
            let (mut link, target) = (header(EntryType::Symlink, 0o777, 0), fs::read_link(path)?);
            // `append_link` would tidy a short target, and so change the tree.
            match link.set_link_name_literal(target.as_os_str().as_encoded_bytes()) {
                Ok(()) => tar.append_data(&mut link, name, io::empty())?,
                Err(_) => tar.append_link(&mut link, name, target)?,
            }
        } else {
            let metadata = fs::metadata(&path)?;
            let mode = if metadata.permissions().mode() & 0o100 == 0 {
                0o644
            } else {
                0o755
            };
            tar.append_data(
                &mut header(EntryType::Regular, mode, metadata.len()),
                name,
                fs::File::open(path)?,
            )?;
        }
    }
    Ok(tar.finish()?)
}
