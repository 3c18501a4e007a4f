//! Exports: recipes and modulefiles for other tools, which never call rocbuild.

mod archive;
mod dialect;
mod easybuild;
mod export_plan;
mod exported_files;
mod guix;
mod inputs;
mod license;
pub mod lint;
pub mod modulefile;
mod places;
mod rpm;
mod shell;
mod source_files;
mod substitute;
mod supply;
mod text;
mod variables;
mod wrap;

pub use exported_files::ExportedFiles;
pub use inputs::ExportInputs;

use crate::{plan::Request, recipe::packaging::Ecosystem};
use anyhow::Result;
use export_plan::ExportPlan;

pub fn generate(inputs: &ExportInputs, request: Request) -> Result<ExportedFiles> {
    let export = ExportPlan::new(inputs, request)?;
    let mut files = match inputs.ecosystem {
        Ecosystem::Rpm => rpm::generate(&export)?,
        Ecosystem::Easybuild => easybuild::generate(inputs, &export)?,
        Ecosystem::Guix => guix::generate(inputs, &export)?,
    };
    source_files::add_fetched(&export, &mut files)?;
    Ok(files)
}
