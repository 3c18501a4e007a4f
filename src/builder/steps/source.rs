//! Makes the source folder of a build: unpacked, patched and substituted.

use super::{
    omission::{self, Edit},
    patches,
    phase::Phase,
};
use crate::{
    builder::{reporting::log::Log, sandbox::layout::Layout, workspace::Workspace},
    files,
    plan::package::Location,
    source,
};
use anyhow::{Result, ensure};
use std::path::PathBuf;

impl Workspace<'_> {
    pub fn prepare_source(&self, log: &mut Log, archives: &[PathBuf]) -> Result<()> {
        let package = self.unit.package();
        omission::forget(self.folder)?;
        let mut wanted = Vec::from_iter(0..package.patches.len());
        // A refused patch may be half applied, so leaving one out means starting again.
        loop {
            files::remove(&self.source)?;
            fs_err::create_dir_all(&self.source)?;
            log.phase(Phase::Unpack)?;
            source::unpack_all(package, archives, &self.source)?;
            log.phase(Phase::Patch)?;
            let date = |index| source::date_edit(&self.source, index);
            let Some((index, said)) = self.first_refused(&wanted, date)? else {
                break;
            };
            wanted.retain(|other| *other != index);
            let patch = &package.patches[index];
            if patch.place.is_none() || !package.overrides.replaces_source() {
                return Err(source::patch::refusal(patch, &said));
            }
            log.write(&said)?;
            let name = &patch.name;
            let message = format!(
                "patch {name} does not apply to the overridden source of {package}, so it is left out"
            );
            omission::report(self.folder, Edit::Patch(index), message)?;
        }
        if !package.substitutions.is_empty() {
            self.substitute(&self.setup.layout)?;
            source::date_edit(&self.source, package.patches.len())?;
        }
        let mut locations = package.sources.iter().map(|source| &source.location);
        if locations.any(|it| matches!(it, Location::Commit { .. } | Location::Folder { .. })) {
            source::ensure_no_pointers(package, &self.source)?;
        }
        if let Some(subdir) = &package.steps.subdir {
            ensure!(
                self.source.join(subdir).is_dir(),
                diagnostic!("the source has no folder `{subdir}`")
                    .hint("correct `subdir` in the recipe")
            );
        }
        Ok(())
    }

    /// Applies the package's patches to a source that is in place.
    pub fn patch(&self) -> Result<()> {
        let all = &self.unit.package().patches;
        match self.first_refused(&Vec::from_iter(0..all.len()), |_| Ok(()))? {
            Some((index, said)) => Err(source::patch::refusal(&all[index], &said)),
            None => Ok(()),
        }
    }

    /// Applies the patches with these indices up to the first that is refused, and returns its index
    /// and why.
    fn first_refused(
        &self,
        wanted: &[usize],
        after_each: impl Fn(usize) -> Result<()>,
    ) -> Result<Option<(usize, String)>> {
        for &index in wanted {
            if let Some(said) = patches::apply(self, &self.unit.package().patches[index])? {
                return Ok(Some((index, said)));
            }
            after_each(index)?;
        }
        Ok(None)
    }

    /// `layout` is that of the sandbox which the source is built in.
    pub fn substitute(&self, layout: &Layout) -> Result<()> {
        let package = self.unit.package();
        let render = |template: &_| layout.render(template, package);
        for (index, mismatch) in source::substitute(package, &self.source, &render)? {
            let message =
                format!("in the overridden source of {package}, {mismatch}, so it is left out");
            omission::report(self.folder, Edit::Substitution(index), message)?;
        }
        Ok(())
    }
}
