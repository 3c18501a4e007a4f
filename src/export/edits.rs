//! Tries a package's edits on its source, and turns its substitutions into patches.
//!
//! A patch can hold only fixed text. So a substitution whose replacement names a path or a version
//! stays a command, which the other tool runs after all the patches.

use super::patch_files;
use crate::{
    diagnostic::event,
    digest::Digest,
    files,
    plan::{
        Package,
        package::{Patch, Substitution},
    },
    recipe::template::Part,
    source,
};
use anyhow::Result;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

/// Tells a package's substitution from every other in an export.
pub fn identity(package: &Package, entry: &Substitution) -> Digest {
    Digest::of_value(&(&package.name, entry))
}

/// Unpacks and patches the source in `folder`, and checks that every substitution matches. As in a
/// build, an edit of the recipe's that does not fit an overridden source is left out. Returns the
/// substitutions that were left out.
pub fn try_all(package: &mut Package, archives: &[PathBuf], folder: &Path) -> Result<Vec<Digest>> {
    while let Some((index, said)) = first_refused(package, archives, folder)? {
        let patch = package.patches.remove(index);
        if patch.place.is_none() || !package.overrides.replaces_source() {
            return Err(source::patch::refusal(&patch, &said));
        }
        event::warn(format!(
            "patch {} does not apply to the overridden source of {package}, so it is left out",
            patch.name
        ));
    }
    let mut draft = Draft::new(folder)?;
    let mut left_out = Vec::new();
    for entry in std::mem::take(&mut package.substitutions) {
        match draft.apply(&entry)? {
            Ok(_) => package.substitutions.push(entry),
            Err(mismatch) if package.has_other_source() => {
                event::warn(format!(
                    "in the overridden source of {package}, {}, so it is left out",
                    mismatch.message
                ));
                left_out.push(identity(package, &entry));
            }
            Err(mismatch) => return Err(mismatch.error(&entry)),
        }
    }
    Ok(left_out)
}

/// Starts afresh, since a refused patch may be half applied.
fn first_refused(
    package: &Package,
    archives: &[PathBuf],
    folder: &Path,
) -> Result<Option<(usize, String)>> {
    files::remove(folder)?;
    fs_err::create_dir_all(folder)?;
    source::unpack_all(package, archives, folder)?;
    for (index, patch) in package.patches.iter().enumerate() {
        if let Some(said) = source::patch::apply_on_host(patch, folder)? {
            return Ok(Some((index, said)));
        }
    }
    Ok(None)
}

/// Replaces substitutions with patches, where `may_convert` allows it, and returns those that it has
/// replaced. `folder` is as `try_all` left it.
pub fn convert(
    package: &mut Package,
    folder: &Path,
    may_convert: impl Fn(Digest) -> bool,
) -> Result<Vec<Digest>> {
    let entries = std::mem::take(&mut package.substitutions);
    let mut wanted = Draft::new(folder)?;
    let mut converts = Vec::new();
    for entry in &entries {
        let is_fixed = |part: &Part| matches!(part, Part::Text(_));
        let is_text = |change: &Change| !change.old.contains(&0) && !change.new.contains(&0);
        let changes = wanted.apply(entry)?;
        converts.push(
            entry.replace.parts().iter().all(is_fixed)
                && changes.is_ok_and(|changes| changes.iter().all(is_text))
                && may_convert(identity(package, entry)),
        );
    }
    if !gives_same_with_patches_first(&wanted, &entries, &converts)? {
        let first_command = converts.iter().take_while(|converts| **converts).count();
        converts[first_command..].fill(false);
    }

    let mut draft = wanted.fresh();
    let mut converted = Vec::new();
    for (entry, converts) in entries.into_iter().zip(converts) {
        if !converts {
            package.substitutions.push(entry);
            continue;
        }
        converted.push(identity(package, &entry));
        let changes = draft.apply(&entry)?.map_err(|it| it.error(&entry))?;
        let mut text = Vec::new();
        for Change { path, old, new } in changes.iter().filter(|it| it.old != it.new) {
            text.extend(patch_files::diff(path, old, new)?);
        }
        if !text.is_empty() {
            let why = entry.why.clone();
            let why = why.unwrap_or_else(|| format!("Adapt {}", entry.files.join(", ")));
            package.patches.push(Patch {
                name: patch_files::new_name(package, &why),
                text,
                why: Some(why),
                place: Some(entry.place),
            });
        }
    }
    Ok(converted)
}

/// Whether the edits still give `wanted` if those that become patches go before the others.
fn gives_same_with_patches_first(
    wanted: &Draft,
    entries: &[Substitution],
    converts: &[bool],
) -> Result<bool> {
    let mut reordered = Vec::from_iter(entries.iter().zip(converts));
    reordered.sort_by_key(|(_, converts)| !**converts);
    let mut draft = wanted.fresh();
    for (entry, _) in reordered {
        if draft.apply(entry)?.is_err() {
            return Ok(false);
        }
    }
    Ok(draft.edited == wanted.edited)
}

/// A source folder, with substitutions that are made only in memory.
struct Draft<'a> {
    folder: &'a Path,
    names: Vec<PathBuf>,
    edited: BTreeMap<PathBuf, Vec<u8>>,
}

struct Change {
    path: PathBuf,
    old: Vec<u8>,
    new: Vec<u8>,
}

impl<'a> Draft<'a> {
    fn new(folder: &'a Path) -> Result<Self> {
        Ok(Self {
            folder,
            names: source::editable_files(folder)?,
            edited: BTreeMap::new(),
        })
    }

    fn fresh(&self) -> Self {
        Self {
            folder: self.folder,
            names: self.names.clone(),
            edited: BTreeMap::new(),
        }
    }

    fn read(&self, path: &Path) -> Result<Vec<u8>> {
        match self.edited.get(path) {
            Some(content) => Ok(content.clone()),
            None => Ok(fs_err::read(self.folder.join(path))?),
        }
    }

    fn apply(&mut self, entry: &Substitution) -> Result<Result<Vec<Change>, source::Mismatch>> {
        // Only the other tool knows the paths, so each stays a placeholder here.
        let replacement = entry.replace.render(ToString::to_string);
        let read = |path: &Path| self.read(path);
        let edited = match source::edited_files(entry, &self.names, read, &replacement)? {
            Ok(edited) => edited,
            Err(mismatch) => return Ok(Err(mismatch)),
        };
        let mut changes = Vec::new();
        for (path, new) in edited {
            let old = self.read(&path)?;
            self.edited.insert(path.clone(), new.clone());
            changes.push(Change { path, old, new });
        }
        Ok(Ok(changes))
    }
}
