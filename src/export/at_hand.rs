//! What an export does with a package's source, once `--with-sources` has fetched it.

use super::{edits, export_plan::ExportPlan};
use crate::{
    diagnostic::event,
    digest::Digest,
    files,
    plan::{NodeId, Package, package::Patch},
    recipe::packaging::Ecosystem,
    root::Root,
    text::listed,
};
use anyhow::{Context, Result};
use std::collections::BTreeSet;

/// Tries each package's edits, and makes patches of them where the ecosystem prefers those.
/// `variant` is the same export with other options, which has to share the patches.
pub fn prepare(
    root: &Root,
    export: &mut ExportPlan,
    mut variant: Option<&mut ExportPlan>,
) -> Result<()> {
    for id in export.written() {
        let label = export.package(id).to_string();
        prepare_one(root, export, id, variant.as_deref_mut())
            .with_context(|| format!("cannot export {label} for {}", export.ecosystem.name()))?;
    }
    Ok(())
}

fn prepare_one(
    root: &Root,
    export: &mut ExportPlan,
    id: NodeId,
    variant: Option<&mut ExportPlan>,
) -> Result<()> {
    let is_rpm = export.ecosystem == Ecosystem::Rpm;
    let package = &mut export.plan.nodes[id].package;
    let has_edits = !package.patches.is_empty() || !package.substitutions.is_empty();
    let lacks_license_files = is_rpm && export.packaging[id].license_files.is_empty();
    if !has_edits && !lacks_license_files {
        return Ok(());
    }
    let scratch = root.scratch()?;
    let folder = scratch.path().join("source");
    let twin = variant.and_then(|variant| Some((variant.lookup(&package.name)?, variant)));
    let in_twin = twin.as_ref().map(|(id, it)| identities(it.package(*id)));
    let given = Vec::from_iter(package.patches.iter().map(|patch| patch.name.clone()));

    let mut gone = edits::try_all(package, &export.source_files.paths(package), &folder)?;
    let kept = package.patches.len();
    if export.ecosystem != Ecosystem::Guix {
        let is_shared = |entry| in_twin.as_ref().is_none_or(|all| all.contains(&entry));
        gone.extend(edits::convert(package, &folder, is_shared)?);
    }
    let matching = identities(package);
    export.matching.extend(&matching);
    let mut top_files = Vec::new();
    for path in files::children(&folder)? {
        top_files.extend(path.is_file().then(|| files::name_of(&path)));
    }
    top_files.sort();

    if let Some((id, variant)) = twin {
        let other = &mut variant.plan.nodes[id].package;
        let is_kept = |name: &String| package.patches.iter().any(|patch| patch.name == *name);
        other
            .patches
            .retain(|patch| is_kept(&patch.name) || !given.contains(&patch.name));
        let made = package.patches[kept..].iter().map(|patch| Patch {
            name: patch.name.clone(),
            text: patch.text.clone(),
            why: patch.why.clone(),
            place: patch.place.clone(),
        });
        other.patches.extend(made);
        other
            .substitutions
            .retain(|entry| !gone.contains(&edits::identity(package, entry)));
        variant.matching.extend(matching);
        variant.top_files.insert(id, top_files.clone());
    }
    export.top_files.insert(id, top_files);
    Ok(())
}

fn identities(package: &Package) -> BTreeSet<Digest> {
    let entries = package.substitutions.iter();
    entries.map(|it| edits::identity(package, it)).collect()
}

/// For an export that has not seen the sources.
pub fn note_untried(export: &ExportPlan) {
    let mut packages = export.written_packages();
    packages.retain(|package| !package.substitutions.is_empty());
    if packages.is_empty() {
        return;
    }
    let note = diagnostic!(
        "the substitutions of {} were not tried on the source",
        listed(packages)
    );
    event::note(note.hint(match export.ecosystem {
        Ecosystem::Guix => "`--with-sources` tries them; Guix ignores one that matches nothing",
        _ => "`--with-sources` tries them, and writes them as patches",
    }));
}
