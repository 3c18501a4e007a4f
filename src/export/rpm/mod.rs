//! Spec files in Fedora's idiom, one for each package.

mod bcond;
mod build_systems;
mod contents;
pub mod file_lists;
mod header;
mod requires;
mod spec_file;
mod steps;
mod syntax;

use super::{
    archive::Archive, export_plan::ExportPlan, exported_files::ExportedFiles, packaging,
    patch_files,
};
use crate::{diagnostic::event, plan::NodeId};
use anyhow::Result;
pub use build_systems::ensure_supports_prefix;
pub use header::description_lines;
pub use requires::bundled;
use sha2::{Digest as _, Sha512};
use spec_file::SpecFile;
use std::collections::BTreeSet;
pub use syntax::ensure_one_line;

/// `variant` is the same export with the tests switched over.
pub fn generate(export: &ExportPlan, variant: Option<&ExportPlan>) -> Result<ExportedFiles> {
    let mut files = ExportedFiles::default();
    let written = BTreeSet::from_iter(export.written());
    export.for_each_written(|id| {
        let name = export.distinct_name(id);
        let spec = SpecFile::new(export, id)?;
        let mut text = spec_text(&spec)?;
        let mut specs = vec![spec];
        if let Some(variant) = variant
            && let Some((_, is_on)) = packaging::tests_option(export.package(id))
            && let Some(other) = switched_spec(export, &written, variant, id)?
        {
            let switched = spec_text(&other)?;
            text = match is_on {
                true => bcond::merge(&switched, &text, true),
                false => bcond::merge(&text, &switched, false),
            };
            specs.push(other);
        }
        files.add(format!("{name}.spec"), text)?;
        let digests = digest_list(export, specs.iter().flat_map(|spec| &spec.archives))?;
        if !digests.is_empty() {
            files.add(format!("{name}.sources"), digests)?;
        }
        for patch in specs.iter().flat_map(|spec| &spec.package().patches) {
            let name = patch_files::qualified_name(export.package(id), patch);
            files.add(name, patch_files::text(patch))?;
        }
        Ok(())
    })?;
    Ok(files)
}

/// The spec of package `id` in the variant, unless that needs a package that nobody would supply.
fn switched_spec<'a>(
    export: &ExportPlan,
    written: &BTreeSet<NodeId>,
    variant: &'a ExportPlan,
    id: NodeId,
) -> Result<Option<SpecFile<'a>>> {
    let package = export.package(id);
    let Some(twin) = variant.lookup(&package.name) else {
        return Ok(None);
    };
    let is_written = |name: &str| export.lookup(name).is_some_and(|id| written.contains(&id));
    if let Some(name) = bcond::lacking(is_written, variant, twin) {
        let note = diagnostic!("the spec of {package} gets no %bcond for tests, which need {name}");
        event::note(note.hint(format!("name {name} too")));
        return Ok(None);
    }
    SpecFile::new(variant, twin).map(Some)
}

fn spec_text(spec: &SpecFile) -> Result<String> {
    let body = [spec.descriptions()?, spec.steps()?, spec.contents()?].concat();
    let preamble = spec.preamble()?;
    let macros = spec.macro_definitions(&format!("{preamble}{body}"));
    Ok(format!(
        "{macros}{preamble}{body}%changelog\n%autochangelog\n"
    ))
}

/// The text of Fedora's `sources` file. Fedora uses SHA-512, which is known only for a file at hand.
fn digest_list<'a>(
    export: &ExportPlan,
    archives: impl Iterator<Item = &'a Archive<'a>>,
) -> Result<String> {
    let mut lines = BTreeSet::new();
    for archive in archives {
        if let Some(path) = export.source_files.path(&archive.source.location) {
            let digest = hex::encode(Sha512::digest(&crate::files::map(path)?[..]));
            lines.insert(format!("SHA512 ({}) = {digest}\n", archive.name));
        } else if let Some(digest) = archive.sha256 {
            lines.insert(format!("SHA256 ({}) = {digest}\n", archive.name));
        }
    }
    Ok(String::from_iter(lines))
}
