//! Reads the folder of an override: where the package is in it, and the digest of each part.

use crate::{
    config::overrides::{Folder, Layout, Supply},
    digest::Digest,
    files,
    recipe::Recipe,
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

/// `outputs` are the folders that rocbuild writes to, which may lie inside it.
pub fn read(
    path: &Path,
    outputs: &[PathBuf],
    recipe: Option<&Recipe>,
) -> Result<(Folder, Option<Layout>)> {
    let (mut local, mut layout) = locate(path, outputs, recipe)?;
    local.sha256 = digest(&local, layout.as_ref().and_then(|it| it.folder.as_deref()))?;
    for part in layout.iter_mut().flat_map(|layout| &mut layout.parts) {
        if let Supply::Folder { sha256 } = &mut part.supply {
            *sha256 = Some(digest(&local, part.folder.as_deref())?);
        }
    }
    Ok((local, layout))
}

/// Like `read`, but it reads no content, so its digests mean nothing.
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

fn digest(local: &Folder, inner: Option<&str>) -> Result<Digest> {
    let (path, excluded) = local.part(inner);
    let listing = Listing::of(&path, &excluded)?;
    listing.name_what_is_left_out();
    folder::digest(&listing)
}
