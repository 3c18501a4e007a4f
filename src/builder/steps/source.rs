//! Makes the source folder of a build: unpacked, patched and substituted.

use super::{patches, phase::Phase};
use crate::{
    builder::{reporting::log::Log, workspace::Workspace},
    diagnostic::event,
    files,
    plan::package::Patch,
    source,
};
use anyhow::{Result, ensure};
use std::path::PathBuf;

impl Workspace<'_> {
    pub fn prepare_source(&self, log: &mut Log, archives: &[PathBuf]) -> Result<()> {
        let package = self.unit.package();
        let mut wanted: Vec<_> = package.patches.iter().collect();
        // A refused patch may be half applied, so leaving one out means starting again.
        loop {
            files::remove(&self.source)?;
            fs_err::create_dir_all(&self.source)?;
            log.phase(Phase::Unpack)?;
            source::unpack_all(package, archives, &self.source)?;
            log.phase(Phase::Patch)?;
            let Some((index, said)) = self.first_refused(&wanted)? else {
                break;
            };
            let patch = wanted.remove(index);
            if patch.place.is_none() || !package.overrides.replaces_source() {
                return Err(patches::refusal(patch, &said));
            }
            log.write(&said)?;
            let name = &patch.name;
            event::warn(format!(
                "patch {name} does not apply to the overridden source of {package}, so it is left out"
            ));
        }
        self.substitute()?;
        if let Some(subdir) = &package.steps.subdir {
            ensure!(
                self.source.join(subdir).is_dir(),
                diagnostic!("the source has no folder `{subdir}`")
                    .hint("correct `subdir` in the recipe")
            );
        }
        source::level_times(&self.source)
    }

    /// Applies the package's patches to a source that is in place.
    pub fn patch(&self) -> Result<()> {
        let all: Vec<_> = self.unit.package().patches.iter().collect();
        match self.first_refused(&all)? {
            Some((index, said)) => Err(patches::refusal(all[index], &said)),
            None => Ok(()),
        }
    }

    /// Applies patches up to the first that is refused, and returns its index and why.
    fn first_refused(&self, wanted: &[&Patch]) -> Result<Option<(usize, String)>> {
        for (index, patch) in wanted.iter().enumerate() {
            if let Some(said) = patches::apply(self, patch)? {
                return Ok(Some((index, said)));
            }
        }
        Ok(None)
    }

    fn substitute(&self) -> Result<()> {
        let package = self.unit.package();
        source::substitute(package, &self.source, &|template| {
            self.setup.layout.render(template, package)
        })
    }
}
