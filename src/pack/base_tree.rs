//! What a base image's layers add up to: each path's type, mode and owner, without its content.

use crate::{files, source};
use anyhow::{Context, Result, ensure};
use fs_err as fs;
use std::{
    collections::BTreeMap,
    ffi::OsStr,
    io::BufReader,
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
};
use tar::EntryType;

/// A layer deletes a lower layer's file by an entry with this in front of the file's name.
const WHITEOUT: &[u8] = b".wh.";
/// An entry of this name deletes all that lower layers have in its folder.
const OPAQUE: &str = ".wh..wh..opq";
const EXTENDED_ATTRIBUTE: &str = "SCHILY.xattr.";
/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// The paths have no leading slash, and pass through no link.
#[derive(Default)]
pub struct BaseTree(BTreeMap<PathBuf, Node>);

#[derive(Clone)]
pub struct Node {
    pub kind: Kind,
    pub mode: u32,
    pub user: u64,
    pub group: u64,
    /// As the records of a pax header.
    pub extended_attributes: Vec<(String, Vec<u8>)>,
}

#[derive(Clone, PartialEq)]
pub enum Kind {
    Folder,
    File,
    Link(PathBuf),
    Special,
}

impl Kind {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Folder => "folder",
            Self::File => "file",
            Self::Link(_) => "symbolic link",
            Self::Special => "special file",
        }
    }
}

impl Node {
    /// What runtimes make for a folder that a layer uses and does not list.
    const IMPLIED_FOLDER: Self = Self {
        kind: Kind::Folder,
        mode: 0o755,
        user: 0,
        group: 0,
        extended_attributes: Vec::new(),
    };
}

impl BaseTree {
    /// The lowest layer comes first.
    pub fn of(layers: &[PathBuf]) -> Result<Self> {
        let mut tree = Self::default();
        for (position, layer) in layers.iter().enumerate() {
            let applied = read_layer(layer).and_then(|entries| tree.apply(entries));
            applied.with_context(|| format!("its layer {} is damaged", position + 1))?;
        }
        Ok(tree)
    }

    pub fn get(&self, path: &Path) -> Option<&Node> {
        self.0.get(path)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&PathBuf, &Node)> {
        self.0.iter()
    }

    /// Where a path leads, through all its links. The end of the path need not exist.
    pub fn resolve(&self, path: &Path) -> Result<PathBuf> {
        let mut resolved = PathBuf::new();
        let mut pending = Vec::from_iter(path.components().rev());
        let mut links = 0;
        while let Some(component) = pending.pop() {
            match component {
                Component::RootDir => resolved.clear(),
                Component::ParentDir => drop(resolved.pop()),
                Component::Normal(name) => {
                    resolved.push(name);
                    if let Some(Kind::Link(target)) = self.get(&resolved).map(|it| &it.kind) {
                        links += 1;
                        ensure!(
                            links <= MAX_LINKS,
                            "the links of /{} form a loop",
                            path.display()
                        );
                        resolved.pop();
                        pending.extend(target.components().rev());
                    }
                }
                _ => {}
            }
        }
        Ok(resolved)
    }

    /// Deletions come first, since they apply only to lower layers.
    fn apply(&mut self, entries: Vec<(PathBuf, Node)>) -> Result<()> {
        let is_deletion = |path: &Path| files::name_of(path).as_bytes().starts_with(WHITEOUT);
        let (deletions, additions): (Vec<_>, Vec<_>) =
            entries.into_iter().partition(|(path, _)| is_deletion(path));
        for (path, node) in deletions.into_iter().chain(additions) {
            let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
                continue;
            };
            if name == OPAQUE {
                // A folder that replaces a link is opaque too, and does not empty the link's target.
                self.remove_below(folder);
                continue;
            }
            let folder = self.resolve(folder)?;
            if let Some(deleted) = name.as_bytes().strip_prefix(WHITEOUT) {
                let path = folder.join(OsStr::from_bytes(deleted));
                self.remove_below(&path);
                self.0.remove(&path);
                continue;
            }
            for above in folder.ancestors().filter(|it| it.parent().is_some()) {
                if self.0.contains_key(above) {
                    break;
                }
                self.0.insert(above.to_owned(), Node::IMPLIED_FOLDER);
            }
            let path = folder.join(name);
            if node.kind != Kind::Folder {
                self.remove_below(&path);
            }
            self.0.insert(path, node);
        }
        Ok(())
    }

    fn remove_below(&mut self, folder: &Path) {
        let following = self.0.range(folder.to_owned()..).map(|(path, _)| path);
        let within = following.take_while(|path| path.starts_with(folder));
        for path in Vec::from_iter(within.filter(|path| *path != folder).cloned()) {
            self.0.remove(&path);
        }
    }
}

fn read_layer(layer: &Path) -> Result<Vec<(PathBuf, Node)>> {
    let file = BufReader::with_capacity(source::archive::BUFFER_BYTES, fs::File::open(layer)?);
    let mut tar = tar::Archive::new(source::archive::decompress(file)?);
    let mut entries = Vec::new();
    for entry in tar.entries()? {
        // The tar crate's error is dropped, since it quotes raw bytes of the file.
        let mut entry = entry.ok().context("it is not a whole tar archive")?;
        let kind = match entry.header().entry_type() {
            EntryType::XGlobalHeader => continue,
            EntryType::Directory => Kind::Folder,
            EntryType::Symlink => Kind::Link(entry.link_name()?.unwrap_or_default().into()),
            EntryType::Char | EntryType::Block | EntryType::Fifo => Kind::Special,
            _ => Kind::File,
        };
        let mut extended_attributes = Vec::new();
        for record in entry.pax_extensions()?.into_iter().flatten().flatten() {
            if let Ok(key) = record.key()
                && key.starts_with(EXTENDED_ATTRIBUTE)
            {
                extended_attributes.push((key.to_owned(), record.value_bytes().to_owned()));
            }
        }
        let header = entry.header();
        let node = Node {
            kind,
            mode: header.mode()? & 0o7777,
            // Runtimes read an empty field as 0.
            user: header.uid().unwrap_or(0),
            group: header.gid().unwrap_or(0),
            extended_attributes,
        };
        let path = files::normalize(&Path::new("/").join(entry.path()?));
        entries.push((path.strip_prefix("/")?.to_owned(), node));
    }
    Ok(entries)
}
