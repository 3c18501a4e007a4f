//! The steps from a package's archives to a source folder that is ready to build.

use super::unpack::unpack;
use crate::{
    files,
    plan::{Package, package::Location},
};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

/// Unpacks a package's archives, one for each of its sources, into `folder`.
pub fn unpack_all(package: &Package, archives: &[PathBuf], folder: &Path) -> Result<()> {
    let is_local = |location: &Location| matches!(location, Location::Folder { .. });
    let mut sources: Vec<_> = package.sources.iter().zip(archives).collect();
    // The user's own copies of submodules win over the recipe's.
    sources.sort_by_key(|(source, _)| is_local(&source.location));
    for (source, archive) in sources {
        let take = |from| unpack(archive, from, folder, source.into.as_deref());
        let mut outcome = take(source.from.as_deref());
        if outcome.is_err() && is_local(&source.location) {
            // The user may have named the project's own folder, and not the whole monorepo.
            outcome = take(None);
        }
        outcome.with_context(|| format!("cannot unpack {}", source.location))?;
    }
    Ok(())
}

/// Gives every file one time, so that `make` regenerates nothing that the archive ships.
pub fn level_times(folder: &Path) -> Result<()> {
    for (path, _) in files::walk(folder)? {
        files::set_time_to_epoch(&folder.join(path))?;
    }
    Ok(())
}
