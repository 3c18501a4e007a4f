//! Finds Debian's copy of a new version's source.

use crate::{
    recipe::{
        Recipe, Version,
        schema::{DebianFile, Source},
    },
    source::{
        Fetcher,
        debian::{PackageKind, SEARCHED_SUITES},
    },
};
use anyhow::Result;

/// Finds Debian's file for the new `version` of a source. `old` is that source in the previous
/// version, and `index` is its position among that version's sources.
pub fn in_debian(
    fetcher: &Fetcher,
    recipe: &Recipe,
    old: &Source,
    index: usize,
    version: &Version,
) -> Result<Option<DebianFile>> {
    let (package, kind, model) = match model(recipe, old, index) {
        Some(model) => match (&model.source, &model.binary) {
            (Some(package), _) => (package.as_str(), PackageKind::Source, Some(model)),
            (None, binary) => (
                binary.as_deref().expect("validated"),
                PackageKind::Binary,
                Some(model),
            ),
        },
        // Debian does not package whole monorepos, so a source that is a monorepo's folder has no
        // Debian file of the recipe's name.
        None if index == 0 && old.from.is_none() => (recipe.name(), PackageKind::Source, None),
        None => return Ok(None),
    };
    let mut suites = SEARCHED_SUITES.to_vec();
    if let Some(model) = model {
        suites.retain(|suite| *suite != model.suite);
        suites.insert(0, &model.suite);
    }
    for suite in suites {
        for file in fetcher.debian.apt.files(package, kind, suite)? {
            if file.upstream_version() == version.as_str() && !file.is_component() {
                let is_binary = matches!(kind, PackageKind::Binary);
                return Ok(Some(DebianFile {
                    source: (!is_binary).then(|| package.to_owned()),
                    binary: is_binary.then(|| package.to_owned()),
                    suite: suite.to_owned(),
                    sha256: Some(file.sha256),
                    from: model.and_then(|model| model.from.clone()),
                }));
            }
        }
    }
    Ok(None)
}

/// The Debian origin of `old`, or of the same source in the newest version that has one.
fn model<'a>(recipe: &'a Recipe, old: &'a Source, index: usize) -> Option<&'a DebianFile> {
    let others = recipe.versions.values().rev();
    let mut alike = others
        .filter_map(|release| release.sources.get(index))
        .filter(|other| other.from == old.from && other.into == old.into);
    old.debian
        .as_ref()
        .or_else(|| alike.find_map(|other| other.debian.as_ref()))
}
