//! Reads the patch of an override, and fits a monorepo's patch to the package's source folder.

use crate::{
    config::overrides::PatchFile,
    diagnostic::event,
    digest::Digest,
    files,
    recipe::{Recipe, homes::Mount},
    text::{
        diff::{self, Section},
        listed,
    },
};
use anyhow::{Result, ensure};
use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

const MAX_MEBIBYTES: u64 = 16;

pub fn read(path: &Path, recipe: Option<&Recipe>) -> Result<PatchFile> {
    ensure!(path.exists(), "there is no patch {}", path.display());
    let (name, text) = if path.is_file() && !path.starts_with("/dev") {
        (files::name_of(path), read_limited(path)?)
    } else {
        // The shell's name for a pipe is a number that the next pipe gets too.
        let text = read_once(path)?;
        (format!("piped-{}.patch", Digest::of(&text).short()), text)
    };
    let mut patch = PatchFile { name, text };
    if let Some(recipe) = recipe {
        fit(&mut patch, recipe)?;
    }
    Ok(patch)
}

/// A pipe is empty once it has been read, and each environment of a project asks for it.
fn read_once(path: &Path) -> Result<Vec<u8>> {
    static PIPES: Mutex<BTreeMap<PathBuf, Vec<u8>>> = Mutex::new(BTreeMap::new());
    let mut pipes = PIPES.lock().unwrap_or_else(PoisonError::into_inner);
    if !pipes.contains_key(path) {
        pipes.insert(path.into(), read_limited(path)?);
    }
    Ok(pipes[path].clone())
}

fn read_limited(path: &Path) -> Result<Vec<u8>> {
    let (limit, mut text) = (MAX_MEBIBYTES << 20, Vec::new());
    fs_err::File::open(path)?
        .take(limit + 1)
        .read_to_end(&mut text)?;
    ensure!(
        text.len() as u64 <= limit,
        "{} is larger than the limit of {MAX_MEBIBYTES} MiB",
        path.display()
    );
    Ok(text)
}

/// If the patch names a folder that the package has in a monorepo, its paths are made the package's.
fn fit(patch: &mut PatchFile, recipe: &Recipe) -> Result<()> {
    let homes = recipe.homes();
    let homes = homes.iter().filter(|home| home.main.folder.is_some());
    let mut mounts = Vec::from_iter(homes.flat_map(|home| home.mounts()));
    mounts.sort_by_key(|mount| std::cmp::Reverse(as_prefix(&mount.folder).len()));
    let (name, package) = (&patch.name, recipe.name());

    let (mut text, mut foreign) = (Vec::new(), BTreeSet::new());
    for section in diff::sections(&patch.text) {
        let names = names(&section);
        let own = names
            .iter()
            .filter(|it| mount_of(it, &mounts).is_some())
            .count();
        if own == 0 {
            foreign.extend(names.last().map(|it| shown(it)));
            continue;
        }
        ensure!(
            own == names.len(),
            diagnostic!(
                "patch {name} moves {} into or out of {package}",
                shown(names[0])
            )
            .hint("make the patch with `--no-renames`")
        );
        for line in &section.header {
            text.extend(with_package_names(line, &mounts));
        }
        text.extend(section.body.concat());
    }
    if text.is_empty() {
        // A patch that only adds files to another project would apply here too.
        let is_beside = |path: &String| {
            let mut parents = mounts
                .iter()
                .filter_map(|it| it.folder.as_ref()?.rsplit_once('/'));
            parents.any(|(parent, _)| Path::new(path).starts_with(parent))
        };
        ensure!(
            foreign.is_empty() || !foreign.iter().all(is_beside),
            "patch {name} changes nothing in {}, the folder of {package}",
            listed(BTreeSet::from_iter(mounts.iter().flat_map(|it| &it.folder)))
        );
        return Ok(());
    }
    ensure!(
        diff::is_of_one_kind(&patch.text),
        diagnostic!("patch {name} names a monorepo's folders, and mixes kinds of diff")
            .hint("give each kind in a file of its own")
    );
    if !foreign.is_empty() {
        event::warn(format!(
            "these changes of patch {name} are outside {package}, so they are left out: {}",
            listed(foreign)
        ));
    }
    patch.text = text;
    Ok(())
}

/// Each name in the header, with the rest of its line.
fn names<'a>(section: &Section<'a>) -> Vec<&'a [u8]> {
    let of_line = |line: &&'a [u8]| {
        let line = *line;
        diff::name_starts(line)
            .into_iter()
            .map(move |start| &line[start..])
    };
    section.header.iter().flat_map(of_line).collect()
}

fn shown(name: &[u8]) -> String {
    let name = String::from_utf8_lossy(name);
    let mut parts = name.split(['\t', '\r', '\n', '"']);
    parts.next().unwrap_or_default().into()
}

fn as_prefix(folder: &Option<String>) -> String {
    folder.as_ref().map_or(String::new(), |it| format!("{it}/"))
}

fn mount_of<'m>(name: &[u8], mounts: &[&'m Mount]) -> Option<&'m Mount> {
    let holds = |mount: &&Mount| name.starts_with(as_prefix(&mount.folder).as_bytes());
    mounts.iter().copied().find(holds)
}

fn with_package_names(line: &[u8], mounts: &[&Mount]) -> Vec<u8> {
    let mut changed = line.to_vec();
    for start in diff::name_starts(line).into_iter().rev() {
        if let Some(Mount { folder, into }) = mount_of(&line[start..], mounts) {
            let old = start..start + as_prefix(folder).len();
            changed.splice(old, as_prefix(into).into_bytes());
        }
    }
    changed
}
