//! Easyconfigs: one for each package, or a Bundle for a package with its parts.

mod build_systems;
mod component;
mod easyconfig;
mod python;
mod sources;
mod steps;
mod toolchain;
mod variables;

use super::{
    export_plan::ExportPlan, exported_files::ExportedFiles, inputs::ExportInputs, patch_files,
};
use anyhow::{Result, ensure};
use component::Component;
use easyconfig::Easyconfig;
pub use toolchain::ensure_known;
use toolchain::{EbToolchains, Module};

pub fn generate(inputs: &ExportInputs, export: &ExportPlan) -> Result<ExportedFiles> {
    let gcccore = inputs.planner.config.profile.easybuild_gcccore.as_ref();
    let toolchains = EbToolchains::new(export, gcccore)?;
    let mut files = ExportedFiles::default();
    export.for_each_written(|id| {
        let members = export.members(id);
        let mut components = Vec::new();
        for member in &members {
            components.push(Component {
                checksums: &inputs.checksums,
                toolchains: &toolchains,
                id: *member,
                archives: export.archives(*member)?,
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
    Ok(files)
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
