//! Frees an installed tree from the paths that it was built at.

use crate::{
    builder::{output::libraries::Libraries, workspace::Workspace},
    elf::dynamic::{self, Dynamic},
    files, recipe,
};
use anyhow::{Context, Result, bail, ensure};
use fs_err as fs;
use globset::GlobMatcher;
use std::{
    os::unix::fs::{FileExt, PermissionsExt},
    path::{Path, PathBuf},
};

pub fn apply(workspace: &Workspace, libraries: &Libraries) -> Result<()> {
    let tree = workspace.installed();
    refuse_strays(&workspace.destination(), &tree)?;
    let foreign = globs(&workspace.unit.package().checks.foreign)?;
    unlock(&tree)?;
    for (name, kind) in files::walk(&tree)? {
        let path = tree.join(&name);
        if kind.is_symlink() {
            fix_link(&path, &name, workspace)?;
        } else if kind.is_file() && !foreign.iter().any(|glob| glob.is_match(&name)) {
            fix_run_path(&path, &name, libraries).with_context(|| name.display().to_string())?;
        }
        if kind.is_file() && workspace.setup.bwrap.is_none() {
            fix_text(&path, workspace)?;
        }
    }
    Ok(())
}

/// A build without namespaces sees real paths. This replaces them in a text file with the fixed
/// paths, which all outputs name.
fn fix_text(path: &Path, workspace: &Workspace) -> Result<()> {
    if !files::is_text(&files::map(path)?) {
        return Ok(());
    }
    let (real, fixed) = (&workspace.setup.layout, &workspace.unit.setup.layout);
    for pair in [[&real.top, &fixed.top], [&real.toolchain, &fixed.toolchain]] {
        let [old, new] = pair.map(|folder| folder.as_os_str().as_encoded_bytes());
        if let Some(content) = files::replace_literal(&fs::read(path)?, old, new) {
            fs::write(path, content)?;
        }
    }
    Ok(())
}

pub fn globs(patterns: &[String]) -> Result<Vec<GlobMatcher>> {
    Ok(patterns
        .iter()
        .map(|pattern| recipe::glob(pattern))
        .collect::<Result<_, _>>()?)
}

/// Files outside the prefix would be lost without a word.
fn refuse_strays(destination: &Path, tree: &Path) -> Result<()> {
    let relative = tree.strip_prefix(destination)?;
    let real = files::inside(destination, relative).is_ok() && !tree.is_symlink() && tree.is_dir();
    ensure!(
        real,
        diagnostic!("the build removed or replaced \"$DESTDIR$PREFIX\"")
            .hint("install into that folder")
    );
    let entries = walkdir::WalkDir::new(destination)
        .sort_by_file_name()
        .into_iter();
    for entry in entries.filter_entry(|entry| entry.path() != tree) {
        let entry = entry?;
        if !entry.file_type().is_dir() {
            bail!(
                diagnostic!(
                    "/{} was installed outside the prefix",
                    entry.path().strip_prefix(destination)?.display()
                )
                .hint("install only under \"$DESTDIR$PREFIX\"")
            );
        }
    }
    Ok(())
}

/// Gives the owner back the right to read and write all that the build installed.
fn unlock(path: &Path) -> Result<()> {
    let metadata = fs::symlink_metadata(path)?;
    let (mode, wanted) = (
        metadata.permissions().mode(),
        if metadata.is_dir() { 0o700 } else { 0o600 },
    );
    if mode & wanted != wanted {
        files::set_mode(path, mode | wanted)?;
    }
    if metadata.is_dir() {
        files::children(path)?
            .iter()
            .try_for_each(|child| unlock(child))?;
    }
    Ok(())
}

fn fix_link(path: &Path, name: &Path, workspace: &Workspace) -> Result<()> {
    let layout = &workspace.setup.layout;
    let written = fs::read_link(path)?;
    let unstaged = written
        .strip_prefix(&layout.destination)
        .map(|inner| Path::new("/").join(inner));
    let target = files::normalize(&unstaged.unwrap_or(written.clone()));
    if written.is_relative() || !target.starts_with(&layout.top) {
        return Ok(());
    }
    ensure!(
        target.starts_with(&layout.prefix),
        diagnostic!(
            "{} links to {}, which exists only during the build",
            name.display(),
            written.display()
        )
        .hint("copy the file instead")
    );
    let folder = layout.prefix.join(name.parent().unwrap_or(Path::new("")));
    fs::remove_file(path)?;
    let relative = files::relative_path(&folder, &target);
    Ok(fs::os::unix::fs::symlink(
        if relative.as_os_str().is_empty() {
            ".".into()
        } else {
            relative
        },
        path,
    )?)
}

/// Rewrites the run path where it stands, in the room that the link left for it.
fn fix_run_path(path: &Path, name: &Path, libraries: &Libraries) -> Result<()> {
    let Some(dynamic) = dynamic::read(&files::map(path)?)? else {
        return Ok(());
    };
    let Some(old) = &dynamic.run_path else {
        return Ok(());
    };
    let origin = libraries
        .layout
        .prefix
        .join(name.parent().unwrap_or(Path::new("")));
    let spell = |folder: &PathBuf| match folder.starts_with(&libraries.layout.prefix) {
        true => Path::new("$ORIGIN")
            .join(files::relative_path(&origin, folder))
            .components()
            .collect(),
        false => folder.clone(),
    };
    let mut folders = wanted_folders(&dynamic, libraries.expand(name, &old.text), libraries);
    let new = loop {
        let entries: Vec<_> = folders
            .iter()
            .map(|folder| spell(folder).display().to_string())
            .collect();
        // An empty run path would mean the working folder.
        let text = if entries.is_empty() {
            "$ORIGIN".into()
        } else {
            entries.join(":")
        };
        if text == old.text {
            return Ok(());
        }
        if text.len() < old.room {
            break text;
        }
        // The checks that follow say so if what is dropped here was needed.
        ensure!(
            folders.pop().is_some(),
            diagnostic!("its run path `{}` has no room for a relative one", old.text)
                .hint("link with $LDFLAGS")
        );
    };
    let mut bytes = new.into_bytes();
    bytes.resize(old.room, 0);
    // A copy is edited, since a hard link to this file in another folder needs another run path.
    let copy = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    fs::copy(path, copy.path())?;
    copy.as_file().write_all_at(&bytes, old.offset)?;
    copy.persist(path)?;
    Ok(())
}

/// The folders of the linker's run path that will still exist once installed, and then a folder for
/// each needed library that those lack.
fn wanted_folders(dynamic: &Dynamic, linked: Vec<PathBuf>, libraries: &Libraries) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for folder in linked {
        let lasts = folder.starts_with(&libraries.layout.prefix) || libraries.is_external(&folder);
        if lasts && !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    for soname in &dynamic.needed {
        if !folders.iter().any(|folder| libraries.is_in(folder, soname)) {
            folders.extend(
                libraries
                    .usual_folders()
                    .into_iter()
                    .find(|f| libraries.is_in(f, soname)),
            );
        }
    }
    folders
}
