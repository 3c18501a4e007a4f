//! One package, alone in its easyconfig or as a component of a Bundle, and its paths.

use super::{
    build_systems,
    releases::Releases,
    toolchain::{EbToolchain, EbToolchains},
};
use crate::{
    build_system::{self, BuildSystem},
    digest::Digest,
    export::{
        archive::Archive, export_plan::ExportPlan, patch_files, places::Places, shell::Shell,
        text::Text,
    },
    plan::{NodeId, Package, package::Patch},
    recipe::{Version, schema::System},
};
use anyhow::Result;
use std::collections::BTreeMap;

pub const SHELL: Shell = Shell::EasyBuild;
pub const INSTALL_FOLDER: &str = "%(installdir)s";
const VERSION: &str = "%(version)s";

pub struct Component<'a> {
    /// The digest of each commit's archive, from the command line.
    pub checksums: &'a BTreeMap<String, Digest>,
    pub toolchains: &'a EbToolchains<'a>,
    pub id: NodeId,
    pub archives: Vec<Archive<'a>>,
    pub in_bundle: bool,
    /// Whether its archive would unpack into a folder that another component uses.
    pub shares_folder: bool,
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

    /// Whether `%(version)s` is the package's version. In a Bundle, that depends on the parameter.
    fn has_version_template(&self) -> bool {
        let stated = self.export().packaging[self.id].version.as_deref();
        !self.in_bundle && stated.is_none_or(|it| it == self.package().version.as_str())
    }

    fn releases(&self) -> Releases<'_> {
        Releases::of(self.export(), self.export().owner(self.id))
    }

    /// `text`, with a variable or a template for the package's version in it.
    pub fn versioned(&self, text: &str) -> Text {
        let (export, package) = (self.export(), self.package());
        let code = self.releases().code(&package.version);
        if let Some(code) = code.filter(|_| export.is_part_of_rocm(self.id)) {
            code.put_in(text, &package.version)
        } else if self.has_version_template() {
            Text::literal(text).versioned(package.version.as_str(), VERSION)
        } else {
            Text::literal(text)
        }
    }

    /// EasyBuild's patches start with the name and the version that they were made for. It copies a
    /// file that does not end in `.patch`, or refuses it.
    pub fn patch_name(&self, patch: &Patch) -> String {
        let package = self.package();
        let version = self.export().packaging[self.id].version.as_deref();
        let topic = patch_files::topic(package, patch);
        format!(
            "{}-{}_{}.patch",
            self.export().name(self.id),
            version.unwrap_or(package.version.as_str()),
            topic.strip_suffix(".patch").unwrap_or(&topic)
        )
    }

    /// The folder that EasyBuild's own unpacking makes, if the source is that or is inside it.
    /// A component starts in the build folder instead.
    pub fn top_folder(&self) -> Option<&str> {
        self.unpacked_as()
            .filter(|_| !self.in_bundle)
            .and(self.archives[..].first()?.top.as_deref())
    }

    /// The source folder, if EasyBuild's own unpacking gives it.
    pub fn unpacked_as(&self) -> Option<String> {
        match &self.archives[..] {
            [only] if !self.shares_folder => only.unpacks_as(),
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
        match self.unpacked_as() {
            Some(folder) => in_build_folder("").then(self.versioned(&folder)),
            None => in_build_folder(&self.package().name),
        }
    }

    fn build(&self) -> Text {
        match self.package().steps.system {
            // MesonNinja chooses the name.
            System::Meson => in_build_folder("easybuild_obj"),
            _ => in_build_folder(&format!("{}-build", self.package().name)),
        }
    }

    fn version_code(&self, package: &str, version: &Version) -> Result<Option<String>> {
        let export = self.export();
        let owner = export.owner(self.id);
        let is_of_rocm = export
            .lookup(package)
            .is_some_and(|it| export.is_part_of_rocm(it));
        let releases = self.releases();
        let exact = releases.code(version).filter(|_| is_of_rocm);
        let of_series = (export.release_of(owner))
            .filter(|_| export.is_release_of(owner, package, version))
            .and_then(|release| releases.code(release));
        let is_own = package == self.package().name && self.has_version_template();
        Ok(match exact.or(of_series) {
            Some(code) => Some(code.version.into()),
            None => is_own.then(|| VERSION.into()),
        })
    }

    fn targets(&self, commas: bool) -> Text {
        Text::list(if commas {
            "%(amdgcn_capabilities)s"
        } else {
            "%(amdgcn_cc_semicolon_sep)s"
        })
    }
}
