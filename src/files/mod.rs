//! File operations that hold up against crashes, read-only trees and symbolic links.

mod atomic;
mod durable;
mod removal;

pub use atomic::{Partial, sweep_partials, write_atomically};
pub use durable::{create_durably, sync_folder, sync_tree};
pub use removal::{discard, is_discarded, remove, replace_tree};

use anyhow::{Context, Result, bail};
use fs_err as fs;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, utimensat};
use std::{
    fs::Permissions,
    io::ErrorKind,
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
};
use walkdir::WalkDir;

/// The time of every source and output file: 1980-01-02, which zip can hold in any time zone.
pub const EPOCH: i64 = 315_619_200;

pub fn set_mode(path: &Path, mode: u32) -> Result<()> {
    Ok(fs::set_permissions(path, Permissions::from_mode(mode))?)
}

pub fn set_time_to_epoch(path: &Path) -> Result<()> {
    set_time(path, EPOCH)
}

/// A link gets the time itself, and is not followed.
pub fn set_time(path: &Path, seconds: i64) -> Result<()> {
    let time = Timespec {
        tv_sec: seconds,
        tv_nsec: 0,
    };
    let times = Timestamps {
        last_access: time,
        last_modification: time,
    };
    utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)
        .with_context(|| format!("cannot set the time of {}", path.display()))
}

pub fn create_parent(path: &Path) -> Result<()> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent)?;
    }
    Ok(())
}

/// This machine's name, as part of a file's name.
pub fn host_name() -> String {
    let name = rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned();
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "_")
}

/// Hard-links a file, or copies it if linking fails. Returns whether it was linked.
pub fn link_or_copy(from: &Path, to: &Path) -> Result<bool> {
    if std::fs::hard_link(from, to).is_ok() {
        return Ok(true);
    }
    if reflink_copy::reflink(from, to).is_err() {
        fs::copy(from, to)?;
    }
    Ok(false)
}

/// The sorted entries of a folder; none if it is missing.
pub fn children(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut paths = entries
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// Everything below `top`, relative to it, sorted with parents first. Links are not followed.
pub fn walk(top: &Path) -> Result<Vec<(PathBuf, walkdir::FileType)>> {
    let mut entries = Vec::new();
    for entry in WalkDir::new(top).min_depth(1).sort_by_file_name() {
        let entry = entry?;
        let relative = entry.path().strip_prefix(top)?;
        entries.push((relative.to_owned(), entry.file_type()));
    }
    Ok(entries)
}

/// The total size of the files below `top`. Entries that cannot be read are skipped.
pub fn size(top: &Path) -> u64 {
    let entries = WalkDir::new(top).into_iter().flatten();
    let metadata = entries.filter_map(|entry| entry.path().symlink_metadata().ok());
    metadata.filter(|it| it.is_file()).map(|it| it.len()).sum()
}

/// The last part of a path, as text.
pub fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// `top/relative`. A path that leaves `top` or passes through a symbolic link is an error.
pub fn inside(top: &Path, relative: &Path) -> Result<PathBuf> {
    let mut path = top.to_owned();
    for component in relative.components() {
        match component {
            Component::CurDir => {}
            Component::Normal(_) if path != top && path.is_symlink() => bail!(
                "`{}` goes through the symbolic link `{}`",
                relative.display(),
                name_of(&path)
            ),
            Component::Normal(name) => path.push(name),
            _ => bail!("`{}` leads outside its folder", relative.display()),
        }
    }
    Ok(path)
}

/// An absolute path without `.` and `..`, worked out from its text alone.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => {
                normal.pop();
            }
            other => normal.push(other),
        }
    }
    normal
}

/// An absolute path with no symbolic link in the part of it that exists.
pub fn resolve(path: &Path) -> PathBuf {
    for ancestor in path.ancestors() {
        if let Ok(real) = ancestor.canonicalize()
            && let Ok(rest) = path.strip_prefix(ancestor)
        {
            return normalize(&real.join(rest));
        }
    }
    path.to_owned()
}

/// The relative path from the folder `from` to `to`. Both must be absolute and normalized.
pub fn relative_path(from: &Path, to: &Path) -> PathBuf {
    let pairs = from.components().zip(to.components());
    let shared = pairs.take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(to.components().skip(shared)).collect()
}

/// Maps a file that nothing else is writing to.
pub fn map(path: &Path) -> Result<memmap2::Mmap> {
    let file = fs::File::open(path)?;
    // SAFETY: callers map only finished outputs, and drop the map before they change one.
    unsafe { memmap2::Mmap::map(file.file()) }
        .with_context(|| format!("cannot read {}", path.display()))
}

pub fn is_text(content: &[u8]) -> bool {
    !content.contains(&0)
}

/// `content` with every `find` replaced, or `None` if `find` does not occur.
pub fn replace_literal(content: &[u8], find: &[u8], replacement: &[u8]) -> Option<Vec<u8>> {
    let mut result = Vec::new();
    let mut copied = 0;
    for start in memchr::memmem::find_iter(content, find) {
        result.extend_from_slice(&content[copied..start]);
        result.extend_from_slice(replacement);
        copied = start + find.len();
    }
    if copied == 0 {
        return None;
    }
    result.extend_from_slice(&content[copied..]);
    Some(result)
}
