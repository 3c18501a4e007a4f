//! One Guix module with a package and all that Guix lacks for it.

mod build_systems;
mod definition;
mod fields;
mod imports;
mod names;
mod origins;
mod phases;
mod scheme;
mod substitute;

use super::{export_plan::ExportPlan, exported_files::ExportedFiles, inputs::ExportInputs};
use crate::plan::{NodeId, package::Patch};
use anyhow::Result;
use definition::Definition;
use fields::Field;
use imports::Imports;
use names::{CHANNEL, variable};
pub use names::{Input, is_base32, licenses};
use origins::Origins;
use scheme::{Code, form};
use std::collections::BTreeMap;

pub fn generate(inputs: &ExportInputs, export: &ExportPlan) -> Result<ExportedFiles> {
    let mut origins = Origins::default();
    let mut written = Vec::new();
    export.for_each_written(|id| {
        written.push(id);
        let has_parents_sources = export.parent.is_some() && id == export.roots[0];
        if !has_parents_sources {
            origins.add(inputs, export, id)?;
        }
        Ok(())
    })?;

    let mut files = ExportedFiles::default();
    let mut fields = BTreeMap::new();
    let mut imports = Imports::new(export);
    export.for_each_written(|id| {
        let package = export.package(id);
        let definition = Definition {
            export,
            id,
            origins: &origins,
            archives: export.archives(id)?,
            named: Default::default(),
        };
        fields.insert(id, definition.fields(&mut imports)?);
        for patch in &package.patches {
            let path = format!("{CHANNEL}/{}", definition.patch_path(patch));
            files.add(path, with_reason(patch))?;
        }
        Ok(())
    })?;

    // The requested package goes last, since its parent must be defined before it. The order of the
    // rest does not matter: Guix looks inputs up later.
    let root = export.roots[0];
    written.sort_by_key(|id| *id == root);
    let module = variable(export, root).replace('.', "-");
    let defined = written.iter().map(|id| variable(export, *id)).collect();
    let mut forms = Vec::new();
    let has_targets = |id: &NodeId| export.package(*id).gpu_targets.is_some();
    if !export.only && written.iter().any(has_targets) {
        forms.push(gpu_targets_procedure());
    }
    forms.extend(origins.definitions());
    for id in written {
        let package = match export.parent {
            Some(parent) if id == root => {
                let changed = fields::changed(&fields[&id], &fields[&parent]);
                form!["package/inherit", Code::Atom(variable(export, parent))]
                    .with(changed.into_iter().map(Field::code))
            }
            _ => {
                let given = fields[&id].iter().filter(|field| !field.is_default());
                form!["package"].with(given.map(Field::code))
            }
        };
        forms.push(form![
            "define-public",
            Code::Atom(variable(export, id)),
            package
        ]);
    }
    forms.insert(0, imports.header(&module, defined, &forms)?);
    let text: Vec<_> = forms.iter().map(|code| code.render(0) + "\n").collect();
    files.add(format!("{CHANNEL}/{module}.scm"), text.join("\n"))?;
    Ok(files)
}

/// Defines `gpu-targets`, which reads a package's property, so that a variant can change it.
fn gpu_targets_procedure() -> Code {
    let targets = form![
        "assq-ref",
        form!["package-properties", "package"],
        "'amd-gpu-targets"
    ];
    form![
        "define",
        form!["gpu-targets", "package", "separator"],
        form!["string-join", targets, "separator"]
    ]
}

/// Guix wants every patch to start with a comment.
fn with_reason(patch: &Patch) -> Vec<u8> {
    let is_bare = patch.text.starts_with(b"--- ") || patch.text.starts_with(b"diff --git ");
    let mut text = Vec::new();
    if is_bare && let Some(why) = &patch.why {
        // On one line, so that none of it can be taken for a hunk.
        text.extend(format!("Reason: {}\n\n", why.replace('\n', " ")).into_bytes());
    }
    text.extend_from_slice(&patch.text);
    text
}
