//! Easyconfigs: one for each package, or a Bundle for a package with its parts.

mod build_systems;
mod component;
mod easyconfig;
mod python;
mod releases;
mod sources;
mod steps;
mod toolchain;
mod variables;

use super::{
    archive::Archive, export_plan::ExportPlan, exported_files::ExportedFiles, inputs::ExportInputs,
    patch_files,
};
use crate::{diagnostic::event, plan::NodeId, text::listed};
use anyhow::{Result, ensure};
use component::Component;
use easyconfig::Easyconfig;
use std::collections::BTreeSet;
pub use toolchain::ensure_known;
use toolchain::{EbToolchain, EbToolchains, Module};

pub fn generate(inputs: &ExportInputs, export: &ExportPlan) -> Result<ExportedFiles> {
    let gcccore = inputs.planner.config.profile.easybuild_gcccore.as_ref();
    let toolchains = EbToolchains::new(export, gcccore)?;
    let mut files = ExportedFiles::default();
    let mut guesses = BTreeSet::new();
    export.for_each_written(|id| {
        let members = export.members(id);
        let mut components = Vec::new();
        for member in &members {
            let archives = export.archives(*member)?;
            components.push(Component {
                checksums: &inputs.checksums,
                toolchains: &toolchains,
                id: *member,
                shares_folder: shares_folder(export, *member, &archives, &members)?,
                archives,
                in_bundle: members.len() > 1,
            });
        }
        let easyconfig = Easyconfig {
            toolchains: &toolchains,
            id,
            toolchain: toolchains.of(id),
            components,
        };
        let module = toolchains.module(id);
        let name = file_name(&module, toolchains.identify(easyconfig.toolchain))?;
        files.add(name, easyconfig.render()?)?;
        guesses.extend(easyconfig.guesses()?);
        if let Some(name) = export.easybuild_table(id).toolchain {
            let text = easyconfig.toolchain_bundle(&name)?;
            files.add(file_name(&Module { name, ..module }, None)?, text)?;
        }
        for component in &easyconfig.components {
            for patch in &component.package().patches {
                files.add(component.patch_name(patch), patch_files::text(patch))?;
            }
        }
        Ok(())
    })?;
    report_guesses(&toolchains, &guesses);
    Ok(files)
}

/// Whether another component of a Bundle uses the folder that one of these archives unpacks to.
fn shares_folder(
    export: &ExportPlan,
    id: NodeId,
    archives: &[Archive],
    members: &[NodeId],
) -> Result<bool> {
    let mut taken = BTreeSet::new();
    for other in members.iter().filter(|other| **other != id) {
        taken.insert(export.package(*other).name.clone());
        taken.extend(export.archives(*other)?.into_iter().filter_map(|it| it.top));
    }
    let mut tops = archives.iter().filter_map(|it| it.top.as_ref());
    Ok(tops.any(|top| taken.contains(top)))
}

fn report_guesses(toolchains: &EbToolchains, guesses: &BTreeSet<String>) {
    let export = toolchains.export;
    if !guesses.is_empty() {
        let warning = diagnostic!(
            "the easyconfigs guess the version of {}, for want of data on this ROCm release",
            listed(guesses)
        );
        event::warn(warning.hint("check each version that a comment marks as a guess"));
    }
    let known = export.data().rocm.version.series();
    let is_on_rocm = |id: &NodeId| matches!(toolchains.of(*id), EbToolchain::Of(_));
    if let Some(release) = &export.own_release
        && release.series() != known
        && export.roots.iter().any(is_on_rocm)
    {
        let note = diagnostic!(
            "assuming that the toolchain of ROCm {release} is built on GCCcore {}",
            toolchains.gcccore
        );
        event::note(note.hint("a profile's `easybuild_gcccore` chooses another"));
    }
}

/// The name by which the robot finds an easyconfig.
fn file_name(module: &Module, toolchain: Option<(String, String)>) -> Result<String> {
    let toolchain = toolchain.map(|(name, version)| format!("-{name}-{version}"));
    let Module {
        name,
        version,
        suffix,
        ..
    } = module;
    let name = format!(
        "{name}-{version}{}{suffix}.eb",
        toolchain.unwrap_or_default()
    );
    ensure!(
        crate::recipe::is_name(&name),
        diagnostic!("`{name}` is no name for an easyconfig")
            .hint("use letters, digits and - _ . + in [packaging.easybuild]")
    );
    Ok(name)
}
