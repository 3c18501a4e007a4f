//! One package's definition: its inputs, and its paths as G-expressions.

use super::{
    names::{Input, package_name, variable},
    origins::{Origins, snapshot},
};
use crate::{
    build_system::{self, BuildSystem},
    export::{
        archive::{self, Archive, folder},
        export_plan::ExportPlan,
        patch_files,
        places::Places,
        text::Text,
    },
    plan::{DependencyKind, NodeId, Package, package::Patch},
    recipe::Version,
};
use anyhow::Result;
use std::{cell::RefCell, collections::BTreeSet};

/// Where Guix copies a checkout.
pub const SOURCE_FOLDER: &str = "source";
/// Flags are computed before anything is unpacked, so they reach an archive's folder through this link.
const SOURCE_LINK: &str = "/source-folder";
pub const BUILD_TOP: &str = "(getenv \"NIX_BUILD_TOP\")";

pub struct Definition<'a> {
    pub export: &'a ExportPlan,
    pub id: NodeId,
    pub origins: &'a Origins,
    pub archives: Vec<Archive<'a>>,
    /// The ROCm release that the module has a variable for.
    pub release: Option<&'a Version>,
    /// Whether another package of the module depends on this one.
    pub is_built_on: bool,
    /// The packages whose paths were written, which need not be direct inputs.
    pub named: RefCell<BTreeSet<Input>>,
}

/// A package's inputs. Each is in one list only.
pub struct InputLists {
    pub native: BTreeSet<Input>,
    pub plain: BTreeSet<Input>,
    pub propagated: BTreeSet<Input>,
}

impl Definition<'_> {
    pub fn package(&self) -> &Package {
        self.export.package(self.id)
    }

    /// Relative to the module's folder. Guix wants the name to start with the package's, and to be short.
    pub fn patch_path(&self, patch: &Patch) -> String {
        let name = archive::file_name(&patch.name);
        let package = package_name(self.export, self.id);
        if name.starts_with(&package) {
            format!("patches/{name}")
        } else {
            format!(
                "patches/{package}-{}",
                patch_files::topic(self.package(), patch)
            )
        }
    }

    /// Whether the standard phase can unpack the first source.
    pub fn unpacks_first(&self) -> bool {
        self.archives
            .first()
            .is_some_and(|first| first.subfolder().is_none() && !first.is_deb())
    }

    /// Whether the first origin can apply the patches: their paths must be its own, and no other's.
    pub fn patches_origin(&self) -> bool {
        let [only] = &self.archives[..] else {
            return false;
        };
        // To patch an origin, Guix has only the decompressor that the file's name calls for.
        let can_unpack = self.origins.is_checkout(only) || !only.may_hide_compression();
        only.from().is_none() && self.unpacks_first() && can_unpack
    }

    /// The source folder below the top of the build, unless an archive's top folder is part of that.
    pub fn fixed_source_folder(&self) -> Option<Text> {
        let folder = Text::literal(format!("/{SOURCE_FOLDER}"));
        match self.archives.first().filter(|_| self.unpacks_first()) {
            Some(first) if self.origins.is_checkout(first) => Some(folder.under(first.from())),
            Some(_) => None,
            None => Some(folder),
        }
    }

    pub fn build_system(&self) -> &'static BuildSystem {
        build_system::describe(self.package().steps.system)
    }

    /// The inputs for a dependency: its own definition, or the packages of Guix that replace it.
    fn inputs_for(&self, id: NodeId) -> Result<Vec<Input>> {
        match &self.export.packaging[id].provided[..] {
            [] => Ok(vec![Input {
                variable: variable(self.export, id),
                output: None,
                module: None,
            }]),
            provided => provided.iter().map(|entry| Input::shipped(entry)).collect(),
        }
    }

    /// Guix's own packages that the build needs: its tools, and those that the recipe names.
    fn tools(&self) -> Vec<&str> {
        let mut tools = self.export.tools(self.id);
        tools.extend(
            self.export.packaging[self.id]
                .build
                .iter()
                .map(String::as_str),
        );
        tools
    }

    pub fn inputs(&self) -> Result<InputLists> {
        let mut native = BTreeSet::new();
        let mut plain = BTreeSet::new();
        let mut propagated = BTreeSet::new();
        for entry in self.tools() {
            native.insert(Input::shipped(entry)?);
        }
        for entry in &self.export.packaging[self.id].run {
            plain.insert(Input::shipped(entry)?);
        }
        // Dependents name only this package, so it must propagate what compiling against it needs.
        for (other, kind) in &self.export.plan.nodes[self.id].dependencies {
            let list = match kind {
                DependencyKind::Build => &mut native,
                DependencyKind::Run if !self.is_built_on => &mut plain,
                DependencyKind::Run | DependencyKind::Dev => &mut propagated,
            };
            if self.export.packaging[*other].provided.is_empty() {
                list.extend(self.inputs_for(*other)?);
            }
            for entry in self.export.replacements(self.id, *other) {
                list.insert(Input::shipped(entry)?);
            }
        }
        // Without machine code there are no run paths through which to find the inputs.
        if !self.build_system().makes_machine_code {
            propagated.append(&mut plain);
        }
        plain.retain(|input| !propagated.contains(input));
        native.retain(|input| !plain.contains(input) && !propagated.contains(input));
        Ok(InputLists {
            native,
            plain,
            propagated,
        })
    }
}

impl Places for Definition<'_> {
    fn export(&self) -> &ExportPlan {
        self.export
    }

    /// A definition of this module is looked up among the inputs, so that a variant may replace it.
    fn prefix(&self, of: NodeId, rest: &str) -> Result<Text> {
        if of == self.id {
            return Ok(Text::path("#$output").and(rest));
        }
        let input = self.inputs_for(of)?.remove(0);
        let InputLists {
            native,
            plain,
            propagated,
        } = self.inputs()?;
        let name = &input.variable;
        let own_label = package_name(self.export, of);
        // The label of a package that Guix ships is known only if its variable has the package's name.
        // That holds for the variables in the ecosystem's data, but for those that end in a version.
        let is_known =
            self.export.known(of).is_some() && !name.ends_with(|c: char| c.is_ascii_digit());
        let has_label =
            input.module.is_none() || (self.export.only && (is_known || *name == own_label));
        let label = if input.module.is_some() {
            name
        } else {
            &own_label
        };
        let code = match &input.output {
            Some(output) => format!("#${name}:{output}"),
            None if has_label && native.contains(&input) => {
                format!("#$(this-package-native-input \"{label}\")")
            }
            None if has_label && (plain.contains(&input) || propagated.contains(&input)) => {
                format!("#$(this-package-input \"{label}\")")
            }
            None => format!("#${name}"),
        };
        self.named.borrow_mut().insert(input);
        Ok(Text::path(code).and(rest))
    }

    /// An input knows its own version, even in a variant that has replaced it. A snapshot's version
    /// holds more than upstream's number, so that number is written out.
    fn version_code(&self, package: &str, _: &Version) -> Result<Option<String>> {
        if package == self.package().name {
            let is_plain = snapshot(self.export, self.id).is_none();
            return Ok(is_plain.then(|| "#$version".into()));
        }
        let mut direct = self.export.plan.direct(self.id, DependencyKind::Build);
        let Some(of) = direct.find(|id| self.export.package(*id).name == package) else {
            return Ok(None);
        };
        // A replacement from outside ROCm may be another project altogether.
        if self.export.is_supplied(of) && !self.export.is_part_of_rocm(of) {
            return Ok(None);
        }
        if snapshot(self.export, of).is_some() {
            return Ok(None);
        }
        let input = self.prefix(of, "")?.joined(str::to_owned);
        let input = input.trim_start_matches("#$");
        Ok((!input.contains(':')).then(|| format!("#$(package-version {input})")))
    }

    fn own_compiler(&self, name: &str) -> Option<Text> {
        let own = self.export.data().rocm.compilers.get(name)?;
        self.export.only.then(|| Text::literal(own))
    }

    fn source(&self) -> Text {
        let folder = self.fixed_source_folder();
        Text::path(BUILD_TOP).then(folder.unwrap_or(Text::literal(SOURCE_LINK)))
    }

    fn build(&self) -> Text {
        self.source()
            .under(folder(&self.package().steps.subdir))
            .and("/../build")
    }

    fn targets(&self, commas: bool) -> Text {
        Text::list(match (self.export.only, commas) {
            (true, false) => "#$(current-amd-gpu-targets-string)",
            (true, true) => r#"#$(string-join (current-amd-gpu-targets) ",")"#,
            (false, false) => r#"#$(gpu-targets this-package ";")"#,
            (false, true) => r#"#$(gpu-targets this-package ",")"#,
        })
    }
}
