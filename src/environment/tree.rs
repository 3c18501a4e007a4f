//! The files that a generation's tree should have.

use super::generation::Generation;
use crate::{
    diagnostic::event,
    digest::Digest,
    files,
    store::{
        self, Output, Store,
        compare::{self, Digests},
        interpreter,
        manifest::{Change, Difference, Entries, Entry},
    },
};
use anyhow::{Result, bail};
use fs_err as fs;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

pub struct Contents<'a> {
    generation: &'a Generation,
    outputs: Vec<(&'a str, Output)>,
    /// The files that are written for this generation, and not linked from the store.
    own: BTreeMap<String, OwnFile>,
}

struct OwnFile {
    content: Vec<u8>,
    is_program: bool,
}

impl OwnFile {
    fn write(&self, path: &Path) -> Result<()> {
        // An existing file may be a hard link into the store, so it must not be overwritten.
        files::remove(path)?;
        files::create_parent(path)?;
        fs::write(path, &self.content)?;
        files::set_mode(path, if self.is_program { 0o555 } else { 0o444 })
    }
}

fn added_files(generation: &Generation, outputs: &[(&str, Output)]) -> BTreeMap<String, OwnFile> {
    let mut own = BTreeMap::new();
    for (name, text) in generation.added_files(outputs) {
        let file = OwnFile {
            content: text.clone().into(),
            is_program: text.starts_with("#!"),
        };
        own.insert(name.clone(), file);
    }
    own
}

/// Writes the files that the members add, into a tree of the merged outputs.
pub fn write_added_files(
    generation: &Generation,
    outputs: &[(&str, Output)],
    tree: &Path,
) -> Result<()> {
    for (name, file) in added_files(generation, outputs) {
        file.write(&files::inside(tree, Path::new(&name))?)?;
    }
    Ok(())
}

impl<'a> Contents<'a> {
    pub fn of(generation: &'a Generation, store: Store) -> Result<Self> {
        let outputs = generation.outputs(store)?;
        let prefix = &generation.prefix;
        let mut own = added_files(generation, &outputs);
        for (_, output) in &outputs {
            let manifest = &output.manifest;
            for name in manifest.files() {
                let is_relocated = manifest.relocate.contains(name);
                let is_cmake = generation.is_adjusted && name.ends_with(".cmake");
                if !is_relocated && !is_cmake {
                    continue;
                }
                let mut content = match is_relocated {
                    true => output.relocated(name, prefix)?,
                    false => fs::read(output.tree.join(name))?,
                };
                let adjusted = match (is_cmake, generation.is_adjusted) {
                    (true, _) => anchor_cmake_file(&content, &prefix.join(name)),
                    (false, true) => interpreter::quoted(&content, prefix),
                    (false, false) => None,
                };
                if is_relocated || adjusted.is_some() {
                    content = adjusted.unwrap_or(content);
                    let is_program = matches!(manifest.entries[name], Entry::Program(_));
                    own.insert(
                        name.to_owned(),
                        OwnFile {
                            content,
                            is_program,
                        },
                    );
                }
            }
        }
        Ok(Self {
            generation,
            outputs,
            own,
        })
    }

    /// Makes the folder `tree`, read-only and synced.
    pub fn fill(&self, tree: &Path, store: Store) -> Result<()> {
        let mut relocated = self
            .outputs
            .iter()
            .filter_map(|(name, output)| Some((name, output.manifest.relocate.first()?)));
        if let Some((name, file)) = relocated.next() {
            check_spelling(&self.generation.prefix, &format!("{name}'s {file}"))?;
        }
        for (_, output) in &self.outputs {
            store.ensure_unedited(output, &mut Digests::default())?;
        }
        let named: Vec<_> = self
            .outputs
            .iter()
            .map(|(name, output)| (*name, output))
            .collect();
        store::merge(&named, tree, None)?;
        for (name, file) in &self.own {
            file.write(&files::inside(tree, Path::new(name))?)?;
        }
        for (path, kind) in files::walk(tree)? {
            if kind.is_dir() {
                files::set_mode(&tree.join(path), 0o555)?;
            }
        }
        files::set_mode(tree, 0o555)?;
        files::sync_tree(tree)
    }

    fn entries(&self) -> Entries {
        let mut entries = Entries::new();
        for (_, output) in &self.outputs {
            entries.extend(output.manifest.entries.clone());
        }
        for (name, file) in &self.own {
            let kind = if file.is_program {
                Entry::Program
            } else {
                Entry::File
            };
            entries.insert(name.clone(), kind(Digest::of(&file.content)));
            let folders = name
                .match_indices('/')
                .map(|(end, _)| name[..end].to_owned());
            entries.extend(folders.map(|folder| (folder, Entry::Folder)));
        }
        entries
    }

    pub fn differences(&self, tree: &Path, digests: &mut Digests) -> Result<Vec<Difference>> {
        fs::metadata(tree)?;
        let entries = self.entries();
        let mut differences = compare::expected_entries(tree, &entries, digests);
        for path in added_entries(tree, &entries)? {
            differences.push(Difference {
                path: path.display().to_string(),
                change: Change::Added,
            });
        }
        differences.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(differences)
    }

    /// The paths that a user has added to the tree, or changed in it. An added folder is listed
    /// without its contents.
    pub fn users_files(&self, tree: &Path, digests: &mut Digests) -> Result<Vec<PathBuf>> {
        let entries = self.entries();
        let mut paths = BTreeSet::from_iter(added_entries(tree, &entries)?);
        for difference in compare::expected_entries(tree, &entries, digests) {
            if difference.change == Change::Changed {
                paths.insert(difference.path.into());
            }
        }
        let is_outermost =
            |path: &&PathBuf| path.ancestors().skip(1).all(|above| !paths.contains(above));
        Ok(paths.iter().filter(is_outermost).cloned().collect())
    }
}

/// Ignores `__pycache__`, which Python writes even into a read-only tree when the superuser runs
/// it.
fn added_entries(tree: &Path, entries: &Entries) -> Result<Vec<PathBuf>> {
    let mut added = compare::added_entries(tree, entries)?;
    added.retain(|path| !path.ends_with("__pycache__"));
    Ok(added)
}

/// CMake's package files find their prefix from their own real path, which is inside one
/// generation. Programs would then have that generation in their run path. So this writes the
/// environment's prefix into the file.
fn anchor_cmake_file(content: &[u8], path: &Path) -> Option<Vec<u8>> {
    let mut anchored = None;
    for (variable, value) in [
        ("CMAKE_CURRENT_LIST_FILE", path),
        ("CMAKE_CURRENT_LIST_DIR", path.parent()?),
    ] {
        let quoted = value
            .to_str()?
            .replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('$', r"\$");
        let find = format!("\"${{{variable}}}\" REALPATH");
        let replacement = format!("\"{quoted}\" ABSOLUTE");
        let current = anchored.as_deref().unwrap_or(content);
        anchored =
            files::replace_literal(current, find.as_bytes(), replacement.as_bytes()).or(anchored);
    }
    anchored
}

/// Refuses a prefix with special characters. The prefix is written unescaped into scripts and CMake
/// files, which would read those characters as code.
pub fn check_spelling(prefix: &Path, file: &str) -> Result<()> {
    let path = prefix.to_string_lossy();
    if let Some(character) = path
        .chars()
        .find(|c| c.is_control() || "\"'`$\\;:&|<>()#".contains(*c))
    {
        bail!(
            diagnostic!("the prefix has {character:?} in it, which would break {file}")
                .hint("choose another path")
        );
    }
    if path.contains(' ') {
        event::warn("the prefix has a space in it, which hipcc and many scripts cannot handle");
    }
    Ok(())
}
