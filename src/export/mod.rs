//! Exports: recipes and modulefiles for other tools, which never call rocbuild.

mod archive;
mod at_hand;
mod changes;
mod dialect;
mod easybuild;
mod edits;
mod export_plan;
mod exported_files;
mod guix;
mod inputs;
mod license;
pub mod lint;
pub mod modulefile;
mod packaging;
mod patch_files;
mod places;
mod planning;
mod rpm;
mod shell;
mod source_files;
mod substitute;
mod supply;
mod text;
mod variables;
mod versions;
mod wrap;

pub use exported_files::ExportedFiles;
pub use inputs::ExportInputs;
pub use packaging::Only;

use crate::{
    diagnostic::event,
    plan::{Package, Request},
    recipe::packaging::Ecosystem,
    text::listed,
};
use anyhow::Result;

pub fn generate(inputs: &ExportInputs, request: Request) -> Result<ExportedFiles> {
    let planning::Plans { export, variant } = planning::plan(inputs, request)?;
    let mut files = match inputs.ecosystem {
        Ecosystem::Rpm => rpm::generate(&export, variant.as_ref())?,
        Ecosystem::Easybuild => easybuild::generate(inputs, &export)?,
        Ecosystem::Guix => guix::generate(inputs, &export)?,
    };
    for package in export.written_packages() {
        export.source_files.add_fetched(package, &mut files)?;
        export
            .source_files
            .note_missing(package, inputs.ecosystem)?;
    }
    if inputs.fetcher.is_none() {
        at_hand::note_untried(&export);
    }
    note_untested(&export.written_packages());
    Ok(files)
}

fn note_untested(packages: &[&Package]) {
    let untested = Vec::from_iter(packages.iter().filter(|it| it.is_untested()));
    if !untested.is_empty() {
        event::note(format!(
            "untested, since this project has never built them from these sources: {}",
            listed(untested)
        ));
    }
}
