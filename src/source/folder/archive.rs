//! The archive of a local folder.

use super::listing::Listing;
use crate::{
    digest::{Digest, Hasher},
    files,
    recipe::schema::System,
    store::archive,
};
use anyhow::Result;
use fs_err as fs;
use std::{io::Write, path::Path};

const TOP: &str = "source";

pub fn digest(listing: &Listing, system: System) -> Result<Digest> {
    let mut hasher = Hasher::default();
    write_archive(listing, system, &mut hasher)?;
    Ok(hasher.finish())
}

/// As in git, a folder counts only through the files in it.
pub fn write_archive(listing: &Listing, system: System, output: &mut dyn Write) -> Result<()> {
    let ranks = Vec::from_iter(listing.ranked(system));
    // Times start at the epoch, since a wheel or a zip archive cannot hold an earlier one.
    let lowest = ranks
        .iter()
        .map(|(_, rank)| *rank)
        .min()
        .unwrap_or_default();
    let entries = ranks
        .into_iter()
        .map(|(path, rank)| (path.clone(), files::EPOCH + rank - lowest));
    archive::write_dated_entries(&listing.folder, entries, TOP.as_ref(), output)
}

/// Gives the files that were unpacked into `folder` the times that they have in the archive.
pub fn restore_times(archive: &Path, folder: &Path) -> Result<()> {
    let mut tar = tar::Archive::new(fs::File::open(archive)?);
    for entry in tar.entries_with_seek()? {
        let entry = entry?;
        let time = entry.header().mtime()? as i64;
        if time != files::EPOCH {
            let path = files::inside(folder, entry.path()?.strip_prefix(TOP)?)?;
            files::set_time(&path, time)?;
        }
    }
    Ok(())
}
