//! The archives of a whole export: a name of its own for each, and their files for `--with-sources`.

use super::{
    archive::{Archive, Supply},
    exported_files::ExportedFiles,
    inputs::ExportInputs,
};
use crate::{
    diagnostic::event,
    digest::Digest,
    plan::{Package, package::Location},
    recipe::packaging::Ecosystem,
};
use anyhow::{Context, Result};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

/// The top folder of the archive that the download cache keeps of a commit.
const COMMIT_TOP: &str = "tree";

#[derive(Default)]
pub struct SourceFiles {
    /// The names that sources with different contents would share.
    shared_names: BTreeSet<String>,
    /// The verified file and its digest, by the source's identity.
    fetched: BTreeMap<String, (PathBuf, Digest)>,
}

impl SourceFiles {
    pub fn new(inputs: &ExportInputs, packages: &[&Package]) -> Result<Self> {
        let mut files = Self::default();
        let mut first_with_name = BTreeMap::new();
        let mut sources = Vec::new();
        for package in packages {
            for source in &package.sources {
                let archive = Archive::new(package, source).with_context(|| {
                    format!("cannot export {package} for {}", inputs.ecosystem.name())
                })?;
                let identity = source.location.identity();
                let first = first_with_name.entry(archive.name.clone());
                if *first.or_insert(identity.clone()) != identity {
                    files.shared_names.insert(archive.name);
                }
                sources.push((package, &source.location));
            }
        }
        let Some(fetcher) = &inputs.fetcher else {
            return Ok(files);
        };
        for (package, location) in sources {
            let path = fetcher.location(package, location)?;
            if inputs.ecosystem == Ecosystem::Guix && matches!(location, Location::Commit { .. }) {
                event::note(format!(
                    "Guix clones {location} itself, so it gets no archive"
                ));
                continue;
            }
            let digest = Digest::of_file(&path)?;
            files.fetched.insert(location.identity(), (path, digest));
        }
        Ok(files)
    }

    pub fn is_fetched(&self, archive: &Archive) -> bool {
        self.fetched
            .contains_key(&archive.source.location.identity())
    }

    pub fn archives<'a>(&self, package: &'a Package) -> Result<Vec<Archive<'a>>> {
        let mut archives = Vec::new();
        for source in &package.sources {
            let mut archive = Archive::new(package, source)?;
            self.adjust(&mut archive);
            archives.push(archive);
        }
        Ok(archives)
    }

    /// Gives an archive the name and the content that it has in this export.
    fn adjust(&self, archive: &mut Archive) {
        let identity = archive.source.location.identity();
        if let Location::Commit { .. } = archive.source.location
            && let Some((_, digest)) = self.fetched.get(&identity)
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
            if let Some((path, _)) = self.fetched.get(&archive.source.location.identity()) {
                files.add_copy(archive.name, path)?;
            }
        }
        Ok(())
    }
}
