//! ROCm's releases. Each lists its archives once, and recipes name their folders in those.

use super::{
    schema::{Conflict, RecipeFile, RecipeVersion, ReleaseSource, Source, Status},
    validate,
    version::Version,
};
use crate::{
    diagnostic::suggest,
    document::{Document, SearchPath},
};
use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeMap;

type Archives = BTreeMap<String, Source>;

/// A release of ROCm. The file is named after its version.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReleaseFile {
    /// By the name of the repository. Each is written as a recipe's source is.
    archives: Archives,
    /// The number that this release's HIP gives itself, where that is not the release's.
    hip: Option<Version>,
}

#[derive(Clone)]
pub struct Releases(BTreeMap<Version, ReleaseFile>);

impl Releases {
    /// A user's file adds to the built-in one of its name.
    pub fn read(files: &SearchPath) -> Result<Self> {
        let mut releases = BTreeMap::<Version, ReleaseFile>::new();
        for name in files.names() {
            for document in files.read_all(name)? {
                let version = name
                    .parse()
                    .ok()
                    .filter(|_| name.starts_with(|c: char| c.is_ascii_digit()));
                let Some(version) = version else {
                    let error = diagnostic!("a release's file is named after its version")
                        .hint("rename it, as in 7.2.3.toml");
                    return Err(document.error_at(&[], error));
                };
                let mut file: ReleaseFile = document.parse()?;
                for (archive, source) in &mut file.archives {
                    validate::archive(archive, source, &document)?;
                    source.listed_in = Some(document.clone());
                }
                let release = releases.entry(version).or_default();
                release.archives.extend(file.archives);
                release.hip = file.hip.or(release.hip.take());
            }
        }
        Ok(Self(releases))
    }

    pub fn has(&self, version: &Version) -> bool {
        self.0.contains_key(version)
    }

    pub fn newest(&self) -> Option<&Version> {
        self.0.keys().next_back()
    }

    /// The series of the release whose HIP gives itself this number, if a release says so.
    pub fn series_of_hip(&self, hip: &Version) -> Option<Version> {
        let mut releases = self.0.iter();
        let (version, _) = releases.find(|(_, release)| release.hip.as_ref() == Some(hip))?;
        Some(version.series())
    }

    /// Each archive with its release and its name, the oldest first.
    pub fn archives(&self) -> impl Iterator<Item = (&Version, &String, &Source)> {
        self.0.iter().flat_map(|(version, release)| {
            release
                .archives
                .iter()
                .map(move |(name, source)| (version, name, source))
        })
    }

    /// Gives `file` a version for each release that has its first `release_source`.
    pub fn add_versions(&self, file: &mut RecipeFile, document: &Document) -> Result<()> {
        self.check_names(&file.release_source, document)?;
        let Some(first) = file.release_source.first() else {
            return Ok(());
        };
        if first.into.is_some() && file.package.inherits.is_some() {
            let error = diagnostic!(
                "these sources replace the inherited ones, and the first is not the main one"
            )
            .hint("list the main source first");
            return Err(document.error_at(&["release_source", "0", "into"], error));
        }
        for (version, ReleaseFile { archives, .. }) in &self.0 {
            let has_own_sources = |own: &RecipeVersion| !own.sources.is_empty();
            if find(first, version, archives).is_none()
                || file.versions.get(version).is_some_and(has_own_sources)
            {
                continue;
            }
            let release = file.versions.entry(version.clone()).or_default();
            for wanted in &file.release_source {
                match find(wanted, version, archives) {
                    Some(source) => release.sources.push(source),
                    None => file.conflict.push(missing(wanted, version)?),
                }
            }
            let mut files = release.sources.iter().flat_map(|source| &source.listed_in);
            let has_users_archive = files.any(|file| file.path.is_some());
            if document.path.is_none() && (release.status.is_none() || has_users_archive) {
                release.status = Some(Status::Untested);
            }
        }
        let mut versions = file.versions.iter();
        if let Some((version, _)) = versions.find(|(_, release)| release.sources.is_empty()) {
            let error = diagnostic!("no release {version} has {}", first.folder.join(" or ")).hint(
                format!(
                    "give this version `sources`, or list the archive in releases/{version}.toml"
                ),
            );
            return Err(document.error_at(&["versions", version.as_str()], error));
        }
        Ok(())
    }

    /// A name that no release has is most likely a typo.
    fn check_names(&self, sources: &[ReleaseSource], document: &Document) -> Result<()> {
        let known = || self.0.values().flat_map(|release| release.archives.keys());
        for (index, source) in sources.iter().enumerate() {
            let place = ["release_source", &index.to_string(), "folder"];
            if source.folder.is_empty() {
                let error =
                    diagnostic!("no archive is named").hint("name one that a release lists");
                return Err(document.error_at(&place, error));
            }
            for folder in source.folder.iter() {
                let (name, _) = split(folder);
                if !known().any(|known| known == name) {
                    let otherwise = "list it in releases/VERSION.toml, in the recipe's folder";
                    let error = diagnostic!("no release has an archive `{name}`")
                        .hint(suggest::did_you_mean(name, known(), otherwise));
                    return Err(document.error_at(&place, error));
                }
            }
        }
        Ok(())
    }
}

/// The archive's name, and the folder in it.
pub fn split(folder: &str) -> (&str, Option<&str>) {
    match folder.split_once('/') {
        Some((name, inside)) => (name, Some(inside)),
        None => (folder, None),
    }
}

fn find(wanted: &ReleaseSource, version: &Version, archives: &Archives) -> Option<Source> {
    if wanted
        .versions
        .as_ref()
        .is_some_and(|versions| !versions.accepts(version))
    {
        return None;
    }
    wanted.folder.iter().find_map(|folder| {
        let (name, inside) = split(folder);
        Some(Source {
            from: inside.map(String::from),
            into: wanted.into.clone(),
            when: wanted.when.clone(),
            ..archives.get(name)?.clone()
        })
    })
}

/// Refuses the builds of `version` that need a source which its release lacks.
fn missing(wanted: &ReleaseSource, version: &Version) -> Result<Conflict> {
    let mut when = format!("version == {version}");
    if let Some(condition) = &wanted.when {
        when += &format!(" and ({condition})");
    }
    Ok(Conflict {
        when: when.parse()?,
        why: format!("its release lists no {}", wanted.folder.join(" or ")),
        remedy: Some(format!(
            "add the archive to releases/{version}.toml in a --recipes folder"
        )),
    })
}
