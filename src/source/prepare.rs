//! The steps from a package's archives to a source folder that is ready to build.

use super::{patch, substitute, unpack::unpack};
use crate::{files, plan::Package, recipe::Template};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

/// Unpacks a package's archives, one for each of its sources, into `folder`.
pub fn unpack_all(package: &Package, archives: &[PathBuf], folder: &Path) -> Result<()> {
    for (source, archive) in package.sources.iter().zip(archives) {
        unpack(
            archive,
            source.from.as_deref(),
            folder,
            source.into.as_deref(),
        )
        .with_context(|| format!("cannot unpack {}", source.location))?;
    }
    Ok(())
}

/// Applies a package's patches and then its substitutions.
pub fn adapt(package: &Package, folder: &Path, render: &dyn Fn(&Template) -> String) -> Result<()> {
    for entry in &package.patches {
        patch::apply(entry, folder)?;
    }
    substitute::apply_all(&package.substitutions, folder, render)
}

/// Gives every file one time, so that `make` regenerates nothing that the archive ships.
pub fn level_times(folder: &Path) -> Result<()> {
    for (path, _) in files::walk(folder)? {
        files::set_time_to_epoch(&folder.join(path))?;
    }
    Ok(())
}
