//! The steps from a package's archives to a source folder that is ready to build.

use super::{folder, unpack::unpack};
use crate::{
    files,
    plan::{Package, package::Location},
    text::listed,
};
use anyhow::{Context, Result, ensure};
use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

/// The time of the first edit: later than that of any file of a source, and far from today.
const FIRST_EDIT: i64 = files::EPOCH + 10_000_000;

/// Git LFS keeps a pointer under this size, and starts it with this line.
const POINTER_BYTES: u64 = 1024;
const POINTER_START: &str = "version https://git-lfs.github.com/spec/v1";
const NAMED_POINTERS: usize = 5;

/// Unpacks a package's archives, one for each of its sources, into `folder`.
///
/// Every file gets one time, so that `make` regenerates nothing that an archive ships. Only a local
/// folder has files that are newer than others.
pub fn unpack_all(package: &Package, archives: &[PathBuf], folder: &Path) -> Result<()> {
    let is_local = |location: &Location| matches!(location, Location::Folder { .. });
    let mut sources: Vec<_> = package.sources.iter().zip(archives).collect();
    // Where two sources have the same file, the user's own wins.
    sources.sort_by_key(|(source, _)| is_local(&source.location));
    for (source, archive) in &sources {
        let take = |from| unpack(archive, from, folder, source.into.as_deref());
        let mut outcome = take(source.from.as_deref());
        if outcome.is_err() && is_local(&source.location) {
            // A folder in an earlier release's lock has no layout, and may be the project's own.
            outcome = take(None);
        }
        outcome.with_context(|| format!("cannot unpack {}", source.location))?;
    }
    for (path, _) in files::walk(folder)? {
        files::set_time_to_epoch(&folder.join(path))?;
    }
    for (source, archive) in sources {
        if is_local(&source.location) && source.from.is_none() {
            let into = Path::new(source.into.as_deref().unwrap_or_default());
            folder::restore_times(archive, &folder.join(into))?;
        }
    }
    Ok(())
}

/// Gives the files that an edit has just written a fixed time, later than that of the edit before.
/// So `make` regenerates what depends on them, unless the same edit changed that too.
pub fn date_edit(folder: &Path, number: usize) -> Result<()> {
    let time = FIRST_EDIT + number as i64;
    for (path, kind) in files::walk(folder)? {
        let path = folder.join(path);
        if path.symlink_metadata()?.mtime() > time {
            files::set_time(&path, if kind.is_dir() { files::EPOCH } else { time })?;
        }
    }
    Ok(())
}

/// Refuses a source in which Git LFS has left pointers in place of files.
pub fn ensure_no_pointers(package: &Package, folder: &Path) -> Result<()> {
    let mut pointers = Vec::new();
    for (name, kind) in files::walk(folder)? {
        let path = folder.join(&name);
        if kind.is_file()
            && path.metadata()?.len() < POINTER_BYTES
            && fs_err::read(path)?.starts_with(POINTER_START.as_bytes())
        {
            pointers.push(name.display().to_string());
        }
    }
    ensure!(
        pointers.is_empty(),
        diagnostic!(
            "the source has Git LFS pointers in place of {} of its files, such as {}",
            pointers.len(),
            listed(pointers.iter().take(NAMED_POINTERS))
        )
        .hint(format!(
            "run `git lfs pull` in a checkout, and pass `--with-source {}=DIR`",
            package.name
        ))
        .hint("if the build does not read them, delete them with a patch")
    );
    Ok(())
}
