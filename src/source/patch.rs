//! Applies unified diffs, as `patch -p1` does with no fuzz.

use crate::{diagnostic::Diagnostic, files, plan::package::Patch};
use anyhow::{Context, Result, bail, ensure};
use diffy::patch_set::{FileMode, FileOperation, FilePatch, ParseOptions, PatchSet};
use fs_err as fs;
use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

pub fn apply(patch: &Patch, folder: &Path) -> Result<()> {
    apply_text(&patch.text, folder).map_err(|error| {
        let mut failure = diagnostic!("patch {} does not apply: {error:#}", patch.name);
        failure.hints = Diagnostic::of(&error).hints;
        let hint = "refresh it against this version, or limit it with `when`";
        patch.place.error("file", failure.hint(hint))
    })
}

fn apply_text(text: &[u8], folder: &Path) -> Result<()> {
    let mut text = text
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(text)
        .to_vec();
    // CRLF in the headers means that an editor converted the whole patch, so convert it back.
    if text
        .split_inclusive(|byte| *byte == b'\n')
        .any(|l| l.starts_with(b"+++ ") && l.ends_with(b"\r\n"))
    {
        text = regex::bytes::Regex::new("\r\n")?
            .replace_all(&text, b"\n")
            .into_owned();
    }
    let is_git = text
        .split(|byte| *byte == b'\n')
        .any(|line| line.starts_with(b"diff --git "));
    let options = if is_git {
        ParseOptions::gitdiff()
    } else {
        ParseOptions::unidiff()
    };
    let changes: Vec<_> = PatchSet::parse_bytes(&text, options).collect::<Result<_, _>>()?;
    ensure!(!changes.is_empty(), "it holds no diff");
    for change in &changes {
        apply_change(change, folder)?;
    }
    Ok(())
}

fn apply_change(change: &FilePatch<[u8]>, folder: &Path) -> Result<()> {
    let locate = |name: &[u8]| -> Result<PathBuf> {
        let relative = Path::new(OsStr::from_bytes(name));
        let path = files::inside(folder, relative)?;
        ensure!(
            !path.is_symlink(),
            "{} is a symbolic link",
            relative.display()
        );
        Ok(path)
    };
    let operation = change.operation();
    // Git writes the names of a rename or copy without `a/` and `b/`.
    let has_prefix = !operation.is_rename() && !operation.is_copy();
    let operation = operation.strip_prefix(if has_prefix { 1 } else { 0 });
    let (old, new) = match &operation {
        FileOperation::Create(name) => (None, Some(locate(name)?)),
        FileOperation::Delete(name) => (Some(locate(name)?), None),
        FileOperation::Modify { original, modified } => {
            // `diff file.orig file` gives two names for one file, and either may be the real one.
            let mut path = locate(modified)?;
            if !path.exists() {
                path = locate(original)?;
            }
            (Some(path.clone()), Some(path))
        }
        FileOperation::Rename { from, to } | FileOperation::Copy { from, to } => {
            (Some(locate(from)?), Some(locate(to)?))
        }
    };
    let name = old
        .as_ref()
        .or(new.as_ref())
        .and_then(|path| path.strip_prefix(folder).ok());
    let name = name.unwrap_or(folder).display();
    let Some(diff) = change.patch().as_text() else {
        bail!("the diff of {name} is binary")
    };
    let before = match &old {
        Some(path) => std::fs::read(path).with_context(|| format!("cannot read {name}"))?,
        None if new.as_ref().is_some_and(|path| path.exists()) => bail!("{name} already exists"),
        None => Vec::new(),
    };
    let after = diffy::apply_bytes(&before, diff).with_context(|| format!("in {name}"))?;
    if let Some(path) = &new {
        files::create_parent(path)?;
        fs::write(path, after)?;
        match (change.new_mode(), &old) {
            (Some(FileMode::Executable), _) => files::set_mode(path, 0o755)?,
            (None, Some(old)) => fs::set_permissions(path, fs::metadata(old)?.permissions())?,
            (Some(FileMode::Regular) | None, _) => files::set_mode(path, 0o644)?,
            (Some(_), _) => bail!("{name} would become a link"),
        }
    }
    if let Some(path) = &old
        && old != new
        && !operation.is_copy()
    {
        files::remove(path)?;
    }
    Ok(())
}
