//! A spec's `BuildRequires`, `Requires`, `Recommends`, `Conflicts` and `Provides`.

use super::{contents, spec_file::SpecFile};
use crate::{
    diagnostic::Diagnostic,
    export::archive::Archive,
    plan::{DependencyKind, NodeId},
    recipe::{self, schema::System},
};
use anyhow::{Result, ensure};

/// What a package provides for an entry of `bundled`.
pub fn bundled(entry: &str) -> Result<String> {
    let (name, version) = match entry.split_once('=') {
        Some((name, version)) => (name.trim(), Some(version.trim())),
        None => (entry.trim(), None),
    };
    ensure!(
        recipe::is_name(name) && version.is_none_or(recipe::is_name),
        diagnostic!("`{entry}` names no bundled library").hint("write `NAME` or `NAME = VERSION`")
    );
    Ok(match version {
        Some(version) => format!("bundled({name}) = {version}"),
        None => format!("bundled({name})"),
    })
}

impl SpecFile<'_> {
    /// What to require at run time, to use a package or to compile against it.
    fn required(&self, id: NodeId, to_compile: bool) -> Vec<String> {
        let is_written = !self.export.is_supplied(id);
        let names = self.names(id, to_compile).into_iter();
        names.map(|name| self.with_isa(name, is_written)).collect()
    }

    /// Ties a requirement to this architecture, where the package is known to have one. Fedora
    /// forbids that in `BuildRequires`.
    fn with_isa(&self, mut requirement: String, has_architecture: bool) -> String {
        let end = requirement.find(' ').unwrap_or(requirement.len());
        let name = &requirement[..end];
        let is_noarch = self.export.data().noarch.iter().any(|it| it == name);
        if has_architecture || (name.ends_with("-devel") && !is_noarch) {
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

    /// Whether a dependency brings this package's `-devel`, which requires the package itself.
    fn is_library(&self, name: &str) -> bool {
        let devel = format!("{name}-devel");
        let mut dependencies = self.export.plan.direct(self.id, DependencyKind::Build);
        dependencies.any(|other| self.names(other, true).contains(&devel))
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
        let run = self.export.packaging[self.id].run.iter();
        names.extend(run.filter(|name| !self.is_library(name)).cloned());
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
        let with_isa = |name: &String| self.with_isa(name.clone(), self.is_library(name));
        let mut names = Vec::from_iter(named.map(with_isa));
        if !self.export.packaging[self.id].data_files.is_empty() {
            names.push("%{name}-data = %{version}-%{release}".into());
        }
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

    /// What `-devel` requires beside the main package.
    pub fn devel_requires(&self) -> Vec<String> {
        let left_out = &self.export.packaging[self.id].devel_without;
        let mut requirements = Vec::new();
        for other in self.export.plan.direct(self.id, DependencyKind::Dev) {
            if left_out.contains(&self.export.package(other).name) {
                continue;
            }
            let is_written = !self.export.is_supplied(other);
            let names = self.names(other, true).into_iter();
            let kept = names.filter(|name| !left_out.contains(name));
            requirements.extend(kept.map(|name| self.with_isa(name, is_written)));
        }
        requirements
    }

    pub fn bundled(&self) -> Result<Vec<String>> {
        let recipe = self.export.recipe(self.id);
        let provide = |entry: &String| {
            bundled(entry).map_err(|error| recipe.error_on(entry, Diagnostic::of(&error)))
        };
        let entries = self.export.packaging[self.id].bundled.iter();
        entries.map(provide).collect()
    }

    /// Fedora tracks the users of a static library, or of one that is only headers, by this name.
    pub fn static_name(&self) -> Option<String> {
        let mut files = self.export.packaging[self.id].devel_files.iter();
        (self.table.debuginfo == Some(false) || files.any(|line| line.ends_with(".a")))
            .then(|| "%{name}-static = %{version}-%{release}".into())
    }
}
