//! Where a package's source has lived: each repository, and its folders there.
//!
//! A project may move into a monorepo, so a commit, a checkout or a patch can come from any of the
//! places that the recipe's versions name.

use super::{location::inner_folder, merged::Recipe, releases, schema::Source, version::Version};
use crate::text::address::ForgeArchive;

/// A folder of a repository, and where it goes in the source folder. Absent paths mean the top.
#[derive(Clone, PartialEq)]
pub struct Mount {
    pub folder: Option<String>,
    pub into: Option<String>,
}

pub struct Home<'r> {
    pub version: &'r Version,
    /// Absent for an archive that is not on a forge.
    pub repository: Option<String>,
    /// Of the main source.
    pub main: Mount,
    /// The other folders that the package takes from the same repository.
    pub siblings: Vec<Mount>,
    /// The sources from elsewhere, each of which may be a submodule.
    pub others: Vec<&'r Source>,
}

impl Home<'_> {
    pub fn mounts(&self) -> impl Iterator<Item = &Mount> {
        [&self.main].into_iter().chain(&self.siblings)
    }
}

impl Recipe {
    /// One for each main source of each version, the newest first.
    pub fn homes(&self) -> Vec<Home<'_>> {
        let mut homes = Vec::new();
        for (version, release) in &self.versions {
            let Some((first, rest)) = release.sources.split_first() else {
                continue;
            };
            let is_alternative = |source: &&Source| {
                first.when.is_some() && source.when.is_some() && source.into == first.into
            };
            for main in [first]
                .into_iter()
                .chain(rest.iter().filter(is_alternative))
            {
                let (siblings, others): (Vec<_>, _) = rest
                    .iter()
                    .filter(|source| !is_alternative(source))
                    .partition(|source| self.is_sibling(source, main));
                homes.push(Home {
                    version,
                    repository: repository(main),
                    main: self.mount(main),
                    siblings: siblings.into_iter().map(|it| self.mount(it)).collect(),
                    others,
                });
            }
        }
        homes.reverse();
        homes
    }

    fn is_sibling(&self, source: &Source, main: &Source) -> bool {
        let origin = |source: &Source| repository(source).map(plain).or(source.url.clone());
        origin(source).is_some()
            && origin(source) == origin(main)
            && self.mount(source).folder.is_some()
    }

    fn mount(&self, source: &Source) -> Mount {
        let folder = source.from.as_deref().or(self.folder_of_upload(source));
        Mount {
            folder: inner_folder(folder),
            into: inner_folder(source.into.as_deref()),
        }
    }

    /// A monorepo's maintainers may upload an archive of each project. `[[release_source]]` then
    /// tells which folder that is, by naming it for the monorepo's own archive.
    fn folder_of_upload(&self, source: &Source) -> Option<&str> {
        let archive = ForgeArchive::of(source.url.as_deref()?).filter(|it| !it.is_generated)?;
        let name = archive.repository.rsplit('/').next()?;
        let entries = self.release_source.iter();
        let entries = entries.filter(|entry| entry.into == source.into);
        let folders = entries.flat_map(|entry| entry.folder.iter());
        let mut folders = folders.map(|folder| releases::split(folder));
        folders.find_map(|(archive, inside)| inside.filter(|_| archive == name))
    }
}

/// The git repository of a source, or that of its archive on a forge.
pub fn repository(source: &Source) -> Option<String> {
    let of_archive = || ForgeArchive::of(source.url.as_deref()?);
    let of_archive = || of_archive().map(|archive| format!("{}.git", archive.repository));
    source.git.clone().or_else(of_archive)
}

/// Servers take a repository's URL with or without these endings.
pub fn plain(url: impl AsRef<str>) -> String {
    let url = url.as_ref().trim_end_matches('/');
    url.trim_end_matches(".git").to_owned()
}
