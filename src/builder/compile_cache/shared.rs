//! What a root keeps for sharing compile results: those that others have signed, and for each of its
//! own builds the entries that the build made or took.

use super::{
    cache::{Entry, ResultCache},
    tally,
};
use crate::{
    files,
    plan::Node,
    root::{Area, Root},
};
use anyhow::Result;
use fs_err as fs;
use std::path::{Path, PathBuf};

/// Builds see only a part of this folder, and cannot write to it.
pub fn signed_folder(root: &Root) -> PathBuf {
    root.area(Area::CompileCache).join(".signed")
}

/// Each line is a cache's folder in the area, a space and an entry.
fn list_of(root: &Root, node: &Node) -> PathBuf {
    let lists = root.area(Area::CompileCache).join(".used");
    lists.join(node.key.to_string())
}

/// `caches` are the folders that the build's jobs had, in their order.
pub fn keep_list(root: &Root, node: &Node, queues: &Path, caches: &[&Path]) -> Result<()> {
    let area = root.area(Area::CompileCache);
    let line = |(cache, entry): (usize, String)| {
        let folder = caches.get(cache)?.strip_prefix(&area).ok()?;
        Some(format!("{} {}\n", folder.display(), Entry::parse(&entry)?))
    };
    let list = String::from_iter(tally::used(queues).into_iter().filter_map(line));
    if list.is_empty() {
        return Ok(());
    }
    let path = list_of(root, node);
    files::create_parent(&path)?;
    files::write_atomically(&path, list)
}

/// Copies the sound entries of the node's build to a new cache in `folder`. Returns false if the root
/// has none.
pub fn gather(root: &Root, node: &Node, folder: &Path) -> Result<bool> {
    let path = list_of(root, node);
    if !path.exists() {
        return Ok(false);
    }
    let gathered = ResultCache {
        folder: folder.into(),
    };
    for line in fs::read_to_string(path)?.lines() {
        if let Some((from, entry)) = line.rsplit_once(' ')
            && let Some(entry) = Entry::parse(entry)
            && let folder = root.area(Area::CompileCache).join(from)
            && let Ok(body) = (ResultCache { folder }).read(entry)
        {
            gathered.write(entry, &body)?;
        }
    }
    Ok(folder.exists())
}
