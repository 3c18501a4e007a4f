//! Gathers all that a plan downloads into a folder, for `--mirror` where there is no network.

use crate::{
    builder::Builder,
    diagnostic::{Diagnose, Hint, rocbuild},
    digest::Digest,
    files,
    plan::{Plan, package::Location},
    source,
    toolchain::{Toolchain, pinned::Pinned},
};
use anyhow::Result;
use fs_err as fs;
use std::path::{Path, PathBuf};

/// Adds to `folder` what it lacks. Returns the paths of all the files that the plan needs there.
pub fn create(builder: &Builder, plan: &Plan, folder: &Path) -> Result<Vec<PathBuf>> {
    let fetcher = &builder.fetcher;
    let mut needed = Vec::new();
    for id in plan.ids() {
        let package = plan.package(id);
        for (source, archive) in package.sources.iter().zip(fetcher.package(package)?) {
            needed.push(match &source.location {
                Location::Commit {
                    commit,
                    tree_sha256,
                    ..
                } => {
                    // A tree's hash can be checked only against the whole commit.
                    let folder = source.from.as_deref().filter(|_| tree_sha256.is_none());
                    source::git::pack_path(fetcher.root, commit, folder)
                }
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
    let mut copies = Vec::new();
    for file in needed {
        // A file's name in the download cache is the first name that `--mirror` looks for.
        let copy = folder.join(files::name_of(&file));
        if !has_digest(&copy, Digest::of_file(&file)?) {
            files::write_atomically(&copy, &*files::map(&file)?)?;
        }
        copies.push(copy);
    }
    Ok(copies)
}

fn has_digest(path: &Path, digest: Digest) -> bool {
    Digest::of_file(path).is_ok_and(|actual| actual == digest)
}

fn toolchain_files(builder: &Builder, pinned: &Pinned) -> Result<Vec<PathBuf>> {
    let fetcher = &builder.fetcher;
    builder.install_toolchain()?;
    let mut paths = Vec::new();
    for package in &pinned.packages {
        let path = fetcher
            .held(package.sha256, &package.path)?
            .or_diagnose(|| {
                diagnostic!("{} has left the download cache", package.path).hint(Hint::run(
                    "run {}, then try again",
                    rocbuild("gc").switch("caches"),
                ))
            })?;
        paths.push(path);
    }
    paths.extend(fetcher.held(pinned.jemalloc.sha256, &pinned.jemalloc.path)?);
    let micromamba = &pinned.micromamba;
    let mut url = micromamba.url.clone();
    // If the host has the same micromamba, it need not be downloaded.
    if let Some(path) = builder.machine.program("micromamba")
        && has_digest(&path, micromamba.sha256)
        && let Ok(local) = url::Url::from_file_path(path)
    {
        url = local.into();
    }
    paths.push(fetcher.url(&url, micromamba.sha256)?);
    Ok(paths)
}
