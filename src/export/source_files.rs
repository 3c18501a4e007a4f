//! The archives of a whole export: a name of its own for each, and their files for `--with-sources`.

use super::{
    archive::{self, Archive, Supply},
    exported_files::ExportedFiles,
    inputs::ExportInputs,
    packaging::Packaging,
};
use crate::{
    diagnostic::{Hint, event},
    digest::Digest,
    plan::{
        Package,
        package::{Location, Source},
    },
    recipe::packaging::Ecosystem,
    source::archive::{Content, Format, format, read},
};
use anyhow::{Context, Result};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Component, Path, PathBuf},
};

/// The top folder of the archive that the download cache keeps of a commit.
const COMMIT_TOP: &str = "tree";

/// The tables are by the source's identity.
#[derive(Clone, Default)]
pub struct SourceFiles {
    /// Whether a source must have a URL wherever one is known. Guix takes no file from beside a recipe,
    /// and EasyBuild's reviewers build an easyconfig from its URLs alone.
    prefers_upstream: bool,
    /// The names that sources with different contents would share.
    shared_names: BTreeSet<String>,
    /// The verified files.
    paths: BTreeMap<String, PathBuf>,
    /// The digests of those that go beside the exported files.
    copied: BTreeMap<String, Digest>,
    /// The single top folders that a recipe states, or that the files show.
    tops: BTreeMap<String, Option<String>>,
}

impl SourceFiles {
    pub fn new(inputs: &ExportInputs, packages: &[(&Package, &Packaging)]) -> Result<Self> {
        let mut files = Self {
            prefers_upstream: inputs.ecosystem != Ecosystem::Rpm,
            ..Self::default()
        };
        let mut first_with_name = BTreeMap::new();
        let mut sources = Vec::new();
        for (package, packaging) in packages {
            for (position, source) in package.sources.iter().enumerate() {
                let archive = files.archive(package, source).with_context(|| {
                    format!("cannot export {package} for {}", inputs.ecosystem.name())
                })?;
                let identity = source.location.identity();
                let is_upstreams = matches!(source.location, Location::Url { .. });
                if position == 0 && is_upstreams && packaging.top_folder.is_some() {
                    let top = packaging.top_folder.clone();
                    files.tops.insert(identity.clone(), top);
                }
                let first = first_with_name.entry(archive.name.clone());
                if *first.or_insert(identity.clone()) != identity {
                    files.shared_names.insert(archive.name);
                }
                sources.push((package, &source.location, archive.top.is_some()));
            }
        }
        let Some(fetcher) = &inputs.fetcher else {
            return Ok(files);
        };
        for (package, location, has_known_top) in sources {
            let identity = location.identity();
            if files.paths.contains_key(&identity) {
                continue;
            }
            let path = fetcher.location(package, location)?;
            if inputs.ecosystem == Ecosystem::Guix && matches!(location, Location::Commit { .. }) {
                event::note(format!(
                    "Guix clones {location} itself, so it gets no archive"
                ));
            } else {
                let digest = Digest::of_file(&path)?;
                files.copied.insert(identity.clone(), digest);
            }
            if !has_known_top && inputs.ecosystem != Ecosystem::Guix {
                let top = top_folder(&path).with_context(|| format!("cannot unpack {location}"))?;
                files.tops.insert(identity.clone(), top);
            }
            files.paths.insert(identity, path);
        }
        Ok(files)
    }

    /// The verified file of a source, with `--with-sources`.
    pub fn path(&self, location: &Location) -> Option<&PathBuf> {
        self.paths.get(&location.identity())
    }

    /// One for each of a package's sources, with `--with-sources`.
    pub fn paths(&self, package: &Package) -> Vec<PathBuf> {
        let each = package.sources.iter().map(|it| self.path(&it.location));
        each.flatten().cloned().collect()
    }

    pub fn archives<'a>(&self, package: &'a Package) -> Result<Vec<Archive<'a>>> {
        let mut archives = Vec::new();
        for source in &package.sources {
            let mut archive = self.archive(package, source)?;
            self.adjust(&mut archive);
            archives.push(archive);
        }
        Ok(archives)
    }

    fn archive<'a>(&self, package: &Package, source: &'a Source) -> Result<Archive<'a>> {
        let mut archive = Archive::new(package, source)?;
        if self.prefers_upstream {
            archive.prefer_upstream(package)?;
        }
        Ok(archive)
    }

    /// Gives an archive the name and the content that it has in this export.
    fn adjust(&self, archive: &mut Archive) {
        let identity = archive.source.location.identity();
        if archive.top.is_none() {
            archive.top = self.tops.get(&identity).cloned().flatten();
        }
        if let Location::Commit { .. } = archive.source.location
            && let Some(digest) = self.copied.get(&identity)
        {
            // A forge's archive of the commit has other bytes, and cannot be verified.
            let stem = archive.top.replace(COMMIT_TOP.into()).unwrap_or_default();
            archive.name = format!("{stem}-{COMMIT_TOP}.tar");
            archive.sha256 = Some(*digest);
            archive.supply = Supply::Command("rocbuild export --with-sources".into());
        }
        if self.shared_names.contains(&archive.name) {
            let name = &archive.name;
            let end = name.find(".tar").or(name.rfind('.')).unwrap_or(name.len());
            archive.name = format!("{}-{}{}", &name[..end], &identity[..12], &name[end..]);
        }
    }

    pub fn add_fetched(&self, package: &Package, files: &mut ExportedFiles) -> Result<()> {
        for archive in self.archives(package)? {
            let location = &archive.source.location;
            if self.copied.contains_key(&location.identity())
                && let Some(path) = self.path(location)
            {
                files.add_copy(archive.name, path)?;
            }
        }
        Ok(())
    }

    /// Says how to get each of a package's archives that has no URL and was not fetched.
    pub fn note_missing(&self, package: &Package, ecosystem: Ecosystem) -> Result<()> {
        for archive in self.archives(package)? {
            let location = &archive.source.location;
            let hint = match (location, &archive.supply) {
                _ if self.path(location).is_some() => continue,
                (Location::Debian { .. }, Supply::Command(_)) => Hint::run(
                    "pass `--with-sources`, or give that name to the file that {} prints",
                    archive::fetch_from_debian(package),
                ),
                // Guix clones a commit itself.
                (_, Supply::Command(command)) if ecosystem != Ecosystem::Guix => {
                    format!("pass `--with-sources`, or run `{command}`").into()
                }
                _ => continue,
            };
            let note = diagnostic!("{} is {location}, which has no URL", archive.name);
            event::note(note.hint(hint));
        }
        Ok(())
    }
}

/// The folder that holds all of an archive, if it has a name that needs no quoting.
fn top_folder(path: &Path) -> Result<Option<String>> {
    if format(path)? == Format::Deb {
        return Ok(None);
    }
    let mut tops = BTreeSet::new();
    read(path, &mut |name, content| {
        let mut parts = name.components();
        let top = parts.next();
        let is_folder = parts.next().is_some() || matches!(content, Content::Folder);
        tops.insert(match top {
            Some(Component::Normal(top)) if is_folder => top.to_str().map(String::from),
            _ => None,
        });
        Ok(())
    })?;
    let only = tops.pop_first().filter(|_| tops.is_empty()).flatten();
    Ok(only.filter(|top| crate::recipe::is_name(top)))
}
