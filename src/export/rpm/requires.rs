//! A spec's `BuildRequires` and `Requires`.

use super::{contents, spec_file::SpecFile};
use crate::{
    plan::{DependencyKind, NodeId},
    recipe::schema::System,
};

impl SpecFile<'_> {
    /// What to require, to use a package or to compile against it.
    pub fn names(&self, id: NodeId, to_compile: bool) -> Vec<String> {
        let package = self.export.package(id);
        if !package.packaging.provided.is_empty() {
            let mut names = package.packaging.provided.clone();
            if !to_compile {
                // rpm finds the libraries that a package loads by itself.
                names.retain(|name| !name.ends_with("-devel"));
            }
            return names;
        }
        let mut name = self.export.name(id).to_owned();
        if to_compile && contents::has_devel(package) {
            name += "-devel";
        }
        if package.external.is_none() {
            name += &format!(" >= {}", self.version(id));
        }
        vec![name]
    }

    pub fn build_requires(&self) -> Vec<String> {
        let package = self.package();
        let mut names = Vec::new();
        if package.steps.system == System::Bundle {
            return names;
        }
        for tool in self.build_system().tools {
            names.extend(tool.rpm.iter().map(|name| name.to_string()));
        }
        for archive in &self.archives {
            if archive.is_zip() {
                names.push("unzip".into());
            } else if archive.is_deb() {
                names.push("binutils".into());
            }
        }
        names.extend_from_slice(&package.packaging.build);
        names.extend_from_slice(&package.packaging.run);
        for other in self.export.needs(self.id, DependencyKind::Build) {
            names.extend(self.names(other, true));
        }
        names
    }

    pub fn requires(&self) -> Vec<String> {
        let package = self.package();
        let has_devel = contents::has_devel(package);
        let mut names = package.packaging.run.clone();
        for (other, kind) in &self.export.plan.nodes[self.id].dependencies {
            match kind {
                DependencyKind::Run => {
                    names.extend(self.names(*other, package.steps.system == System::Bundle))
                }
                DependencyKind::Dev if !has_devel => names.extend(self.names(*other, true)),
                _ => {}
            }
        }
        names
    }
}
