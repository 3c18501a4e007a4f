//! Gathers all that a plan downloads into a folder, for `--mirror` where there is no network.

use crate::{
    builder::Builder,
    digest::Digest,
    files,
    plan::{Plan, package::Location},
    source,
    toolchain::{self, Toolchain, pinned::Pinned},
};
use anyhow::{Context, Result};
use fs_err as fs;
use std::path::{Path, PathBuf};

/// Adds to `folder` what it lacks. Returns the paths of all the files that the plan needs there.
pub fn create(builder: &Builder, plan: &Plan, folder: &Path) -> Result<Vec<PathBuf>> {
    let (fetcher, mut needed) = (&builder.fetcher, Vec::new());
    for package in plan.nodes.iter().map(|node| &node.package) {
        for (source, archive) in package.sources.iter().zip(fetcher.package(package)?) {
            needed.push(match &source.location {
                Location::Commit { commit, .. } => source::git::pack_path(fetcher.root, commit),
                _ => archive,
            });
        }
    }
    if let Toolchain::Pinned(pinned) = builder.toolchain {
        needed.extend(toolchain_files(builder, pinned)?);
    }
    needed.sort();
    needed.dedup();
    fs::create_dir_all(folder)?;
    let copy = |file: PathBuf| {
        // The download cache names files as mirrors are first asked for them.
        let destination = folder.join(files::name_of(&file));
        if Digest::of_file(&destination).ok() != Some(Digest::of_file(&file)?) {
            files::write_atomically(&destination, &*files::map(&file)?)?;
        }
        Ok(destination)
    };
    needed.into_iter().map(copy).collect()
}

fn toolchain_files(builder: &Builder, pinned: &Pinned) -> Result<Vec<PathBuf>> {
    let fetcher = &builder.fetcher;
    builder.install_toolchain()?;
    let held = |package: &toolchain::pinned::CondaPackage| {
        fetcher.held(package.sha256, &package.path)?.with_context(|| {
            format!(
                "{} has left the download cache\nhint: run `rocbuild gc --caches`, then try again",
                package.path
            )
        })
    };
    let wanted = pinned.micromamba.sha256;
    let own = builder
        .machine
        .program("micromamba")
        .filter(|path| Digest::of_file(path).ok() == Some(wanted));
    let url = own
        .and_then(|path| url::Url::from_file_path(path).ok())
        .map_or(pinned.micromamba.url.clone(), String::from);
    pinned
        .packages
        .iter()
        .map(held)
        .chain([fetcher.url(&url, wanted)])
        .collect()
}
