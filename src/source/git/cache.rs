//! Commits in the download cache and in mirrors.

use super::snapshot::Snapshot;
use crate::{
    digest::Digest,
    files,
    recipe::location::inner_folder,
    root::{Area, Root, state},
    source::{downloads::Downloads, nar},
    store::archive::write_tar,
};
use anyhow::{Result, ensure};
use fs_err as fs;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

#[derive(Serialize, Deserialize)]
struct Checkout {
    archive: Digest,
    tree_sha256: Digest,
}

fn own_pack_path(root: &Root, commit: &str, folder: Option<&str>) -> PathBuf {
    let name = match inner_folder(folder) {
        Some(folder) => format!("git-{commit}-{}.pack", Digest::of(folder).short()),
        None => format!("git-{commit}.pack"),
    };
    root.area(Area::Downloads).join(name)
}

/// The pack that holds this folder of the commit: its own, or else that of the whole commit.
pub fn pack_path(root: &Root, commit: &str, folder: Option<&str>) -> PathBuf {
    let own = Some(own_pack_path(root, commit, folder)).filter(|path| path.exists());
    own.unwrap_or_else(|| own_pack_path(root, commit, None))
}

fn record(root: &Root, commit: &str, folder: Option<&str>) -> Result<Option<Checkout>> {
    state::read_if_sound(&pack_path(root, commit, folder).with_extension("json"))
}

/// The tree hash of a commit that has been fetched whole.
pub fn tree_hash(root: &Root, commit: &str) -> Result<Option<Digest>> {
    Ok(record(root, commit, None)?.map(|checkout| checkout.tree_sha256))
}

/// An archive of the commit's tree, which may lack all but `folder`. If a NAR hash is `expected`,
/// the whole tree is fetched, since the hash covers all of it.
pub fn archive(
    downloads: &Downloads,
    url: &str,
    commit: &str,
    folder: Option<&str>,
    expected: Option<Digest>,
) -> Result<PathBuf> {
    let folder = folder.filter(|_| expected.is_none());
    let (path, actual) = if let Some(known) = record(downloads.root, commit, folder)?
        && let Some(path) = downloads.find(known.archive, commit)?
    {
        (path, known.tree_sha256)
    } else {
        let snapshot = open(downloads, url, commit, &[folder])?;
        let checkout = write(downloads, &snapshot, folder)?;
        (downloads.path(checkout.archive), checkout.tree_sha256)
    };
    if let Some(expected) = expected {
        ensure!(
            expected == actual,
            diagnostic!("the tree_sha256 is wrong\nexpected {expected}\n     got {actual}")
                .hint("check the commit, then correct the recipe")
        );
    }
    Ok(path)
}

/// The commit, from a pack of one of `folders` in the cache or a mirror, or else from `url`.
pub fn open(
    downloads: &Downloads,
    url: &str,
    commit: &str,
    folders: &[Option<&str>],
) -> Result<Snapshot> {
    let mut snapshot = Snapshot::new(downloads.root.scratch()?, url, commit, downloads.offline);
    if !take_pack(downloads, &snapshot, folders, Snapshot::load) {
        snapshot.fetch_commit(folders.iter().all(Option::is_none))?;
    }
    snapshot.read_entries()?;
    Ok(snapshot)
}

/// Adds a further folder's files to an open commit, if the cache or a mirror has them.
pub fn add_held(downloads: &Downloads, snapshot: &Snapshot, folder: Option<&str>) -> Result<()> {
    if !snapshot.holds(folder)? {
        take_pack(downloads, snapshot, &[folder], Snapshot::add);
    }
    Ok(())
}

/// Whether `take` accepts a pack of one of `folders`, or of the whole commit.
fn take_pack(
    downloads: &Downloads,
    snapshot: &Snapshot,
    folders: &[Option<&str>],
    take: fn(&Snapshot, &Path, Option<&str>) -> Result<()>,
) -> bool {
    let packs = || {
        let held = folders.iter().copied().filter(Option::is_some);
        held.chain([None])
            .map(|it| (it, own_pack_path(downloads.root, &snapshot.commit, it)))
    };
    let downloaded = snapshot.scratch().join("downloaded");
    // A damaged pack in the cache is replaced when the folder is next written.
    let is_cached =
        |(folder, pack): (_, PathBuf)| pack.exists() && take(snapshot, &pack, folder).is_ok();
    let is_mirrored = |(folder, pack): (_, PathBuf)| {
        let check = || take(snapshot, &downloaded, folder);
        downloads.try_mirrors(&files::name_of(&pack), &downloaded, check)
    };
    packs().any(is_cached) || packs().any(is_mirrored)
}

/// Puts a folder of the commit in the cache, so that a build need not ask the server again.
pub fn store(downloads: &Downloads, snapshot: &Snapshot, folder: Option<&str>) -> Result<()> {
    if record(downloads.root, &snapshot.commit, folder)?.is_none() {
        write(downloads, snapshot, folder)?;
    }
    Ok(())
}

fn write(downloads: &Downloads, snapshot: &Snapshot, folder: Option<&str>) -> Result<Checkout> {
    let [tree, file, pack] = ["tree", "tree.tar", "pack"].map(|it| snapshot.scratch().join(it));
    snapshot.export(folder, &tree, &pack)?;
    write_tar(&tree, "tree".as_ref(), &mut fs::File::create(&file)?)?;
    let checkout = Checkout {
        archive: Digest::of_file(&file)?,
        tree_sha256: nar::hash(&tree)?,
    };
    downloads.add(&file, checkout.archive)?;
    let cached = own_pack_path(downloads.root, &snapshot.commit, folder);
    fs::File::open(&pack)?.sync_all()?;
    fs::rename(pack, &cached)?;
    state::write(&cached.with_extension("json"), &checkout)?;
    Ok(checkout)
}
