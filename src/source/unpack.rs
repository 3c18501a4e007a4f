//! Unpacks an archive, without letting any entry write outside its folder.

use super::{
    archive::{self, Content, Format},
    limits::Unpacked,
};
use crate::files;
use anyhow::{Context, Result, bail};
use fs_err as fs;
use std::{
    collections::BTreeSet,
    ffi::OsString,
    path::{Component, Path, PathBuf},
};

/// Puts the archive's content, or its folder `from`, in `folder` or in its subfolder `into`.
pub fn unpack(archive: &Path, from: Option<&str>, folder: &Path, into: Option<&str>) -> Result<()> {
    let from = without_dots(Path::new(from.unwrap_or_default()));
    fs::create_dir_all(folder)?;
    let staging = tempfile::tempdir_in(folder.parent().unwrap_or(folder))?;
    let mut tops = BTreeSet::<OsString>::new();
    let mut copies = Unpacked::default();
    archive::read(archive, &mut |name, content| {
        let destination = files::inside(staging.path(), name).context("an entry is refused")?;
        let name = without_dots(name);
        let Some(top) = name.iter().next() else {
            return Ok(());
        };
        tops.insert(top.to_owned());
        // A single top folder is stripped, but that is known only at the end: keep both readings.
        if name.starts_with(&from) || name.strip_prefix(top)?.starts_with(&from) {
            write(&destination, content, staging.path(), &mut copies)
                .with_context(|| format!("cannot write entry `{}`", name.display()))?;
        }
        Ok(())
    })?;

    let mut base = PathBuf::new();
    if tops.len() == 1
        && let Some(top) = tops.first()
        && is_folder(&staging.path().join(top))
        && archive::format(archive)? != Format::Deb
    {
        base.push(top);
    }
    let content = files::inside(staging.path(), &base.join(&from))?;
    if !is_folder(&content) {
        let hint = "`from` is relative to the archive's single top folder";
        bail!(diagnostic!("the archive has no folder `{}`", from.display()).hint(hint));
    }
    let destination = files::inside(folder, Path::new(into.unwrap_or_default()))?;
    files::create_parent(&destination)?;
    move_over(&content, &destination)
}

fn without_dots(path: &Path) -> PathBuf {
    path.components()
        .filter(|part| *part != Component::CurDir)
        .collect()
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|metadata| metadata.is_dir())
}

fn write(path: &Path, content: Content, top: &Path, copies: &mut Unpacked) -> Result<()> {
    files::create_parent(path)?;
    // A later entry replaces an earlier one, and is never written through it.
    if !(matches!(content, Content::Folder) && is_folder(path)) {
        files::remove(path)?;
    }
    match content {
        Content::Folder => {
            fs::create_dir_all(path)?;
            files::set_mode(path, 0o755)?;
        }
        Content::File { executable, data } => {
            std::io::copy(data, &mut fs::File::create(path)?)?;
            files::set_mode(path, if executable { 0o755 } else { 0o644 })?;
        }
        Content::Symlink(target) => fs::os::unix::fs::symlink(target, path)?,
        Content::HardLink(other) => {
            let other = files::inside(top, &other)?;
            // A copy, so that editing one name leaves the other alone.
            match fs::read_link(&other) {
                Ok(target) => fs::os::unix::fs::symlink(target, path)?,
                Err(_) => copies.admit(0, fs::copy(other, path)?)?,
            }
        }
    }
    Ok(())
}

/// Moves a tree into place. Folders merge; anything else that is in the way is replaced.
fn move_over(from: &Path, to: &Path) -> Result<()> {
    if is_folder(from) && is_folder(to) {
        for child in files::children(from)? {
            move_over(&child, &to.join(child.file_name().unwrap_or_default()))?;
        }
        return Ok(());
    }
    files::remove(to)?;
    Ok(fs::rename(from, to)?)
}
