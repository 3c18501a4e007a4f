//! Spec files in Fedora's idiom, one for each package.

mod build_systems;
mod contents;
pub mod file_lists;
mod header;
mod requires;
mod spec_file;
mod steps;
mod syntax;

use super::{
    archive::{self, Archive},
    export_plan::ExportPlan,
    exported_files::ExportedFiles,
};
use crate::diagnostic::event;
use anyhow::Result;
pub use build_systems::ensure_supports_prefix;
pub use header::description_lines;
use spec_file::SpecFile;
use std::collections::BTreeSet;
pub use syntax::ensure_one_line;

pub fn generate(export: &ExportPlan) -> Result<ExportedFiles> {
    let mut files = ExportedFiles::default();
    export.for_each_written(|id| {
        let name = export.distinct_name(id);
        let spec = SpecFile::new(export, id)?;
        files.add(format!("{name}.spec"), spec_text(&spec)?)?;
        let digests = digest_list(&spec.archives);
        if !digests.is_empty() {
            files.add(format!("{name}.sources"), digests)?;
        }
        for archive in &spec.archives {
            if let Some(instructions) = archive.instructions()
                && !export.source_files.is_fetched(archive)
            {
                event::note(instructions);
            }
        }
        for patch in &spec.package().patches {
            files.add(archive::file_name(&patch.name), &*patch.text)?;
        }
        Ok(())
    })?;
    Ok(files)
}

fn spec_text(spec: &SpecFile) -> Result<String> {
    let body = [spec.descriptions()?, spec.steps()?, spec.contents()?].concat();
    let macros = spec.macro_definitions(&body);
    let preamble = spec.preamble()?;
    Ok(format!(
        "{macros}{preamble}{body}%changelog\n%autochangelog\n"
    ))
}

/// The text of Fedora's `sources` file.
fn digest_list(archives: &[Archive]) -> String {
    let mut lines = BTreeSet::new();
    for archive in archives {
        if let Some(digest) = archive.sha256 {
            lines.insert(format!("SHA256 ({}) = {digest}\n", archive.name));
        }
    }
    String::from_iter(lines)
}
