//! One package, alone in its easyconfig or as a component of a Bundle, and its paths.

use super::{
    build_systems,
    toolchain::{EbToolchain, EbToolchains},
};
use crate::{
    build_system::{self, BuildSystem},
    digest::Digest,
    export::{archive::Archive, export_plan::ExportPlan, places::Places, shell::Shell, text::Text},
    plan::{NodeId, Package},
    recipe::schema::System,
};
use anyhow::Result;
use std::collections::BTreeMap;

pub const SHELL: Shell = Shell::EasyBuild;
pub const INSTALL_FOLDER: &str = "%(installdir)s";

pub struct Component<'a> {
    /// The digest of each commit's archive, from the command line.
    pub checksums: &'a BTreeMap<String, Digest>,
    pub toolchains: &'a EbToolchains<'a>,
    pub id: NodeId,
    pub archives: Vec<Archive<'a>>,
    pub in_bundle: bool,
}

pub fn in_build_folder(name: &str) -> Text {
    Text::path("%(builddir)s").and("/").and(name)
}

impl Component<'_> {
    pub fn package(&self) -> &Package {
        self.export().package(self.id)
    }

    pub fn build_system(&self) -> &'static BuildSystem {
        build_system::describe(self.package().steps.system)
    }

    pub fn easyblock(&self) -> &'static str {
        let package = self.package();
        let is_for_gpus = package.gpu_targets.is_some() || package.steps.compiler.is_some();
        let on_rocm = matches!(self.toolchains.of(self.id), EbToolchain::Of(_));
        build_systems::easyblock(package.steps.system, on_rocm && is_for_gpus)
    }

    /// The source folder, if EasyBuild's own unpacking gives it. Components may share an archive.
    pub fn unpacked_as(&self) -> Option<String> {
        match &self.archives[..] {
            [only] if !self.in_bundle => only.unpacks_as(),
            _ => None,
        }
    }
}

impl Places for Component<'_> {
    fn export(&self) -> &ExportPlan {
        self.toolchains.export
    }

    fn prefix(&self, of: NodeId, rest: &str) -> Result<Text> {
        if self.export().owner(of) == self.export().owner(self.id) {
            return Ok(Text::path(INSTALL_FOLDER).and(rest));
        }
        let name = &self.toolchains.modules(of)?[0].name;
        let name = name
            .to_uppercase()
            .replace('+', "PLUS")
            .replace('-', "MIN")
            .replace('.', "");
        Ok(Text::path(format!("${{EBROOT{name}}}")).and(rest))
    }

    fn source(&self) -> Text {
        if self.archives.is_empty() {
            return Text::path("%(builddir)s");
        }
        in_build_folder(&self.unpacked_as().unwrap_or(self.package().name.clone()))
    }

    fn build(&self) -> Text {
        match self.package().steps.system {
            // MesonNinja chooses the name.
            System::Meson => in_build_folder("easybuild_obj"),
            _ => in_build_folder(&format!("{}-build", self.package().name)),
        }
    }

    fn targets(&self, commas: bool) -> Text {
        Text::list(if commas {
            "%(amdgcn_capabilities)s"
        } else {
            "%(amdgcn_cc_semicolon_sep)s"
        })
    }
}
