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

use super::{
    export_plan::ExportPlan, exported_files::ExportedFiles, inputs::ExportInputs, patch_files,
};
use crate::plan::{DependencyKind, NodeId};
use anyhow::Result;
use definition::Definition;
use fields::Field;
use imports::Imports;
use names::{CHANNEL, ROCM_VERSION, variable};
pub use names::{Input, is_base32, licenses};
use origins::{Origins, snapshot};
use scheme::{Code, form, string};
use std::collections::{BTreeMap, BTreeSet};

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

    let dependencies = |id: &NodeId| export.plan.direct(*id, DependencyKind::Build);
    let built_on = BTreeSet::from_iter(written.iter().flat_map(dependencies));
    // Guix's own modules state ROCm's release once, for all the packages that have it.
    let release = export.release_of(export.roots[0]).filter(|release| {
        let has_it = |id: &&NodeId| {
            export.is_part_of_rocm(**id) && export.package(**id).version == **release
        };
        written.iter().filter(has_it).count() > 1 || origins.shares_one_of(release)
    });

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
            release,
            is_built_on: built_on.contains(&id),
            named: Default::default(),
        };
        fields.insert(id, definition.fields(&mut imports)?);
        for patch in &package.patches {
            let path = format!("{CHANNEL}/{}", definition.patch_path(patch));
            files.add(path, patch_files::text(patch))?;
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
    forms.extend(release.map(|it| {
        Code::Atom(format!(
            "(define {ROCM_VERSION} {})",
            string(it.as_str()).render(0)
        ))
    }));
    let has_targets = |id: &NodeId| export.package(*id).gpu_targets.is_some();
    if !export.only && written.iter().any(has_targets) {
        forms.push(gpu_targets_procedure());
    }
    forms.extend(origins.definitions(release));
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
        // A variant that inherits its version needs no variables for it.
        let package = match snapshot(export, id).filter(|_| package.uses("git-version")) {
            Some(commit) => {
                let commit = form!["commit", string(commit)];
                form![
                    "let",
                    form![commit, form!["revision", string("0")]],
                    package
                ]
            }
            None => package,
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
