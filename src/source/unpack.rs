//! Unpacks an archive, without letting any entry write outside its folder.

use super::{
    archive::{self, BUFFER_BYTES, Content, Format},
    limits::Unpacked,
};
use crate::files;
use anyhow::{Context, Result, bail};
use fs_err as fs;
use std::{
    collections::BTreeSet,
    ffi::OsString,
    io::{self, BufWriter, Write},
    path::{Component, Path, PathBuf},
};

/// Puts the archive's content, or its folder `from`, in `folder` or in its subfolder `into`.
pub fn unpack(archive: &Path, from: Option<&str>, folder: &Path, into: Option<&str>) -> Result<()> {
    let from = without_dots(Path::new(from.unwrap_or_default()));
    fs::create_dir_all(folder)?;
    let staging = tempfile::tempdir_in(folder.parent().unwrap_or(folder))?;
    let mut extraction = Extraction {
        staging: staging.path(),
        tops: BTreeSet::new(),
        copies: Unpacked::default(),
    };
    if !extraction.run(archive, &from)? {
        extraction.run(archive, Path::new(""))?;
    }
    let mut tops = extraction.tops;
    // A recipe may name the top folder in `from`, to get past the extra files that macOS adds.
    if from.as_os_str().is_empty() || !is_folder(&staging.path().join(&from)) {
        tops.retain(|name| !is_litter(name));
    }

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

struct Extraction<'a> {
    staging: &'a Path,
    /// The first part of every entry's name.
    tops: BTreeSet<OsString>,
    copies: Unpacked,
}

impl Extraction<'_> {
    /// Writes the entries below `from`. Returns false if one is a hard link to a file outside it.
    fn run(&mut self, archive: &Path, from: &Path) -> Result<bool> {
        // A single top folder is stripped, but that is known only at the end: so keep
        // the entries that match `from` with or without their top folder.
        let is_wanted = |name: &Path| {
            name.starts_with(from) || PathBuf::from_iter(name.iter().skip(1)).starts_with(from)
        };
        let mut is_whole = true;
        archive::read(archive, &mut |name, content| {
            let destination = files::inside(self.staging, name).context("an entry is refused")?;
            let name = without_dots(name);
            let Some(top) = name.iter().next() else {
                return Ok(());
            };
            self.tops.insert(top.to_owned());
            if !is_wanted(&name) {
                return Ok(());
            }
            match &content {
                // GNU tar stores a file that is named twice as a link to itself.
                Content::HardLink(other) if without_dots(other) == name => return Ok(()),
                Content::HardLink(other) if !is_wanted(&without_dots(other)) => is_whole = false,
                _ => {}
            }
            if is_whole {
                write(&destination, content, self.staging, &mut self.copies)
                    .with_context(|| format!("cannot write entry `{}`", name.display()))?;
            }
            Ok(())
        })?;
        if !is_whole {
            for child in files::children(self.staging)? {
                files::remove(&child)?;
            }
        }
        Ok(is_whole)
    }
}

fn is_litter(name: &OsString) -> bool {
    name == ".DS_Store" || name == "__MACOSX" || name.as_encoded_bytes().starts_with(b"._")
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
            let mut file = BufWriter::with_capacity(BUFFER_BYTES, fs::File::create(path)?);
            io::copy(data, &mut file)?;
            file.flush()?;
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
