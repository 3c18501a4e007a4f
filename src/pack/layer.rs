//! Writes a tree as a layer that changes the type, mode and owner of nothing in the base image.
//!
//! A layer's folder replaces a link of the same name, so the tree goes where the base's links lead.
//! A folder that the base has is written with the base's mode and owner. Leaving it out would not
//! do: Docker gives a folder that a layer does not list the mode 755 and the owner root.

use super::base_tree::{BaseTree, Kind};
use crate::{diagnostic::event, files, store::archive, text::listed};
use anyhow::{Result, ensure};
use fs_err as fs;
use std::{
    collections::BTreeMap,
    io::Write,
    path::{Path, PathBuf},
};

const MOST_NAMED: usize = 5;
const ELSEWHERE: &str =
    "to leave the base's files alone, name a new folder, as in `--at /opt/rocbuild`";

struct Item {
    source: PathBuf,
    kind: Kind,
}

pub fn write(tree: &Path, base: &BaseTree, output: &mut dyn Write) -> Result<()> {
    let mut tar = tar::Builder::new(output);
    let mut replaced = Vec::new();
    for (path, Item { source, kind }) in place(tree, base)? {
        let Some(node) = base.get(&path) else {
            archive::append(&mut tar, &source, &path, |_| {})?;
            continue;
        };
        ensure!(
            node.kind.name() == kind.name(),
            diagnostic!(
                "/{} is a {} in the base image, and would become a {}",
                path.display(),
                node.kind.name(),
                kind.name()
            )
            .hint(ELSEWHERE)
        );
        if kind == Kind::File || kind != node.kind {
            replaced.push(format!("/{}", path.display()));
        }
        let attributes = node.extended_attributes.iter();
        tar.append_pax_extensions(attributes.map(|(key, value)| (key.as_str(), value.as_slice())))?;
        archive::append(&mut tar, &source, &path, |header| {
            header.set_mode(node.mode);
            header.set_uid(node.user);
            header.set_gid(node.group);
        })?;
    }
    if !replaced.is_empty() {
        let mut names = listed(replaced.iter().take(MOST_NAMED));
        if replaced.len() > MOST_NAMED {
            names += &format!(" and {} more", replaced.len() - MOST_NAMED);
        }
        event::warn(diagnostic!("the image replaces files of its base: {names}").hint(ELSEWHERE));
    }
    Ok(tar.finish()?)
}

/// The tree's entries by their paths in the image, with each folder before its contents.
fn place(tree: &Path, base: &BaseTree) -> Result<BTreeMap<PathBuf, Item>> {
    let mut items = BTreeMap::<PathBuf, Item>::new();
    for (relative, file_type) in files::walk(tree)? {
        let source = tree.join(&relative);
        if file_type.is_dir() {
            // A link may lead to a folder outside the tree, whose parents must be listed too.
            for path in base.resolve(&relative)?.ancestors() {
                if path.parent().is_some() {
                    let (source, kind) = (source.clone(), Kind::Folder);
                    items.entry(path.into()).or_insert(Item { source, kind });
                }
            }
            continue;
        }
        let kind = match file_type.is_symlink() {
            true => Kind::Link(fs::read_link(&source)?),
            false => Kind::File,
        };
        let folder = base.resolve(relative.parent().unwrap_or(Path::new("")))?;
        let path = folder.join(relative.file_name().unwrap_or_default());
        ensure!(
            !items.contains_key(&path),
            diagnostic!(
                "the base image's links lead two packed files to /{}",
                path.display()
            )
            .hint(ELSEWHERE)
        );
        items.insert(path, Item { source, kind });
    }
    Ok(items)
}
