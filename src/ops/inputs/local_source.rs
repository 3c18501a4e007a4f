//! Reads the folder of an override: where the package is in it, and the digest of each part.

use crate::{
    config::overrides::{Folder, Layout, Override, Supply},
    digest::Digest,
    files,
    recipe::{Recipe, schema::System},
    source::{
        self,
        folder::{self, Listing},
    },
};
use anyhow::{Result, ensure};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

/// Finds the package in a folder, and leaves the digests to `add_digests`. `outputs` are the folders
/// that rocbuild writes to, which may lie inside it.
pub fn locate(
    path: &Path,
    outputs: &[PathBuf],
    recipe: Option<&Recipe>,
) -> Result<(Folder, Option<Layout>)> {
    ensure!(path.is_dir(), "there is no folder {}", path.display());
    let absolute = |path: &Path| std::path::absolute(path).map(|path| files::normalize(&path));
    let path = absolute(path)?;
    let mut excluded = BTreeSet::new();
    for output in outputs {
        excluded.extend(
            absolute(output)?
                .strip_prefix(&path)
                .ok()
                .map(PathBuf::from),
        );
    }
    let layout = recipe
        .map(|it| source::layout_of_folder(&path, it))
        .transpose()?;
    let local = Folder {
        path,
        excluded: Vec::from_iter(excluded),
        sha256: Digest::of(""),
    };
    Ok((local, layout))
}

/// Reads the override's folder as it is now, for a build by `system`.
pub fn add_digests(changes: &mut Override, system: System) -> Result<()> {
    let Some(local) = &mut changes.source else {
        return Ok(());
    };
    let digest = |inner: Option<&str>| {
        let (path, excluded) = local.part(inner);
        let listing = Listing::of(&path, &excluded)?;
        listing.name_what_is_left_out();
        folder::digest(&listing, system)
    };
    for part in changes.layout.iter_mut().flat_map(|it| &mut it.parts) {
        if let Supply::Folder { sha256 } = &mut part.supply {
            *sha256 = Some(digest(part.folder.as_deref())?);
        }
    }
    local.sha256 = digest(changes.layout.as_ref().and_then(|it| it.folder.as_deref()))?;
    Ok(())
}
