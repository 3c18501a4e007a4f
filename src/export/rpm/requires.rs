//! A spec's `BuildRequires`, `Requires`, `Recommends` and `Conflicts`.

use super::{contents, spec_file::SpecFile};
use crate::{
    export::archive::Archive,
    plan::{DependencyKind, NodeId},
    recipe::{self, schema::System},
};

impl SpecFile<'_> {
    /// What to require at run time, to use a package or to compile against it.
    pub fn required(&self, id: NodeId, to_compile: bool) -> Vec<String> {
        let is_written = !self.export.is_supplied(id);
        let names = self.names(id, to_compile).into_iter();
        names.map(|name| self.with_isa(name, is_written)).collect()
    }

    /// Ties a requirement to this architecture, where the package is known to have one. Fedora
    /// forbids that in `BuildRequires`.
    fn with_isa(&self, mut requirement: String, is_written: bool) -> String {
        let end = requirement.find(' ').unwrap_or(requirement.len());
        let name = &requirement[..end];
        let is_noarch = self.export.data().noarch.iter().any(|it| it == name);
        if is_written || (name.ends_with("-devel") && !is_noarch) {
            requirement.insert_str(end, "%{?_isa}");
        }
        requirement
    }

    /// The packages that are needed to use a package, or to compile against it.
    fn names(&self, id: NodeId, to_compile: bool) -> Vec<String> {
        let package = self.export.package(id);
        if !self.export.packaging[id].provided.is_empty() {
            let replacements = self.export.replacements(self.id, id).into_iter();
            let mut names = Vec::from_iter(replacements.map(String::from));
            if !to_compile {
                // rpm finds the libraries that a package loads by itself.
                names.retain(|name| !name.ends_with("-devel"));
            }
            return names;
        }
        let mut name = self.export.distinct_name(id);
        if to_compile && contents::has_devel(self.export, id) {
            name += "-devel";
        }
        if package.external.is_none() {
            name += &format!(" >= {}", self.version_in_tag(id));
        }
        vec![name]
    }

    /// Only direct dependencies: each of them requires what is installed with it.
    pub fn build_requires(&self) -> Vec<String> {
        let package = self.package();
        let mut names = Vec::new();
        if package.steps.system == System::Bundle {
            return names;
        }
        names.extend(self.export.tools(self.id).into_iter().map(String::from));
        let mut tools = Vec::new();
        if self.archives.iter().any(Archive::is_deb) {
            tools.push("ar");
        }
        // Fedora's macros then name clang as the C compiler.
        if self.toolchain() == Some("clang") {
            tools.push("clang++");
        }
        for tool in tools {
            names.extend_from_slice(self.export.data().tool(tool).unwrap_or_default());
        }
        names.extend_from_slice(&self.export.packaging[self.id].build);
        names.extend_from_slice(&self.export.packaging[self.id].run);
        for other in self.export.plan.direct(self.id, DependencyKind::Build) {
            names.extend(self.names(other, true));
        }
        let replacements = &self.export.data().to_build_with;
        let replace = |name: String| replacements.get(&name).cloned().unwrap_or(name);
        names.into_iter().map(replace).collect()
    }

    /// Fedora's package of the same software has the same files.
    pub fn conflicts(&self) -> Option<String> {
        let has_files_in_usr = self.private_prefix(self.id).is_none() && !self.archives.is_empty();
        (self.export.collides(self.id) && has_files_in_usr)
            .then(|| self.export.name(self.id).into())
    }

    /// rpm does not see the libraries that a package opens at run time. It knows them by their sonames.
    pub fn recommends(&self) -> Vec<String> {
        let opened = self.export.recipe(self.id).check.opens.iter();
        let is_soname = |name: &&String| name.contains(".so.") && recipe::is_name(name);
        let sonames = opened.filter_map(|library| library.names.iter().find(is_soname));
        sonames.map(|name| format!("{name}()(64bit)")).collect()
    }

    pub fn requires(&self) -> Vec<String> {
        let has_devel = contents::has_devel(self.export, self.id);
        let named = self.export.packaging[self.id].run.iter();
        let mut names = Vec::from_iter(named.map(|name| self.with_isa(name.clone(), false)));
        for (other, kind) in &self.export.plan.nodes[self.id].dependencies {
            match kind {
                DependencyKind::Run => names
                    .extend(self.required(*other, self.package().steps.system == System::Bundle)),
                DependencyKind::Dev if !has_devel => names.extend(self.required(*other, true)),
                _ => {}
            }
        }
        names
    }
}
