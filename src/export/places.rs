//! Turns a recipe's templates into text, with each ecosystem's expressions for the paths.

use super::{export_plan::ExportPlan, shell::Shell, text::Text, variables::Variable};
use crate::{
    build_system,
    diagnostic::Diagnostic,
    plan::{NodeId, Package},
    recipe::{Template, Version, schema::System, template::Part},
};
use anyhow::{Result, bail, ensure};

const C_COMPILER_FLAG: &str = "-DCMAKE_C_COMPILER=";

/// What follows `folder` in `path`, if the path starts with that whole folder.
pub fn after_folder<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let goes_on = |c: char| c.is_alphanumeric() || "-_.+".contains(c);
    path.strip_prefix('/')?
        .strip_prefix(folder)
        .filter(|rest| !rest.starts_with(goes_on))
}

/// Where things are during one package's build, in one ecosystem.
pub trait Places {
    fn export(&self) -> &ExportPlan;
    /// A package's prefix, followed by `rest`.
    fn prefix(&self, of: NodeId, rest: &str) -> Result<Text>;
    fn source(&self) -> Text;
    fn build(&self) -> Text;
    fn targets(&self, commas: bool) -> Text;

    /// The ecosystem's expression for a package's version, if it has one.
    fn version_code(&self, package: &str, version: &Version) -> Result<Option<String>>;

    /// How the ecosystem names one of the compilers of its own ROCm.
    fn own_compiler(&self, _name: &str) -> Option<Text> {
        None
    }

    /// The targets as the end of a build system's own flag.
    fn targets_in_flag(&self) -> Text {
        self.targets(false)
    }

    /// A template from the recipe of the package `of`.
    fn render(&self, template: &Template, of: NodeId) -> Result<Text> {
        let mut text = Text::default();
        let mut parts = template.parts().iter().peekable();
        while let Some(part) = parts.next() {
            // The text after a prefix goes with it, since an ecosystem may move that folder.
            let mut inside = |package: NodeId| {
                let rest = match parts.next_if(|next| matches!(next, Part::Text(_))) {
                    Some(Part::Text(rest)) => rest.as_str(),
                    _ => "",
                };
                self.prefix(package, &moved(self.export(), package, rest))
            };
            text = text.then(match part {
                Part::Text(literal) => Text::literal(literal),
                Part::Prefix => inside(of)?,
                Part::Dep(name) => inside(self.export().find(name)?)?,
                Part::Source => self.source(),
                Part::Build => self.build(),
                Part::GpuTargets { commas } => self.targets(*commas),
                Part::Toolchain => bail!(no_toolchain(&format!("`{template}`"))),
                Part::VersionOf { package, version } => self
                    .version_code(package, version)?
                    .map_or(Text::literal(version.as_str()), Text::path),
                Part::Version(_) | Part::Option(_) => unreachable!("bound by the planner"),
            });
        }
        Ok(text)
    }

    fn script(&self, script: &Template, of: NodeId) -> Result<Text> {
        let text = self.render(script, of)?;
        let names_toolchain = |s: &str| s.contains("$TOOLCHAIN") || s.contains("${TOOLCHAIN");
        ensure!(
            !text.literals().any(names_toolchain),
            no_toolchain("a script")
        );
        Ok(text)
    }

    /// The shell commands that set these variables.
    fn export_commands(&self, shell: Shell, variables: &[Variable]) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for variable in variables {
            let value = self.render(variable.value, variable.of)?;
            lines.push(shell.export(variable.name, &value, variable.is_path));
        }
        Ok(lines)
    }

    /// The arguments of the configure step: the build system's, and then the recipe's.
    fn flags(&self, of: NodeId, pass_targets: bool) -> Result<Vec<Text>> {
        let package = self.export().package(of);
        let system = build_system::describe(package.steps.system);
        let mut flags: Vec<_> = system.default_flags.iter().map(Text::literal).collect();
        if pass_targets && package.gpu_targets.is_some() {
            let read = self.export().packaging[of].gpu_target_flags.as_deref();
            for flag in read.unwrap_or(system.gpu_target_flags) {
                flags.push(Text::literal(flag).then(self.targets_in_flag()));
            }
        }
        let export = self.export();
        if export.only && export.compiles_for_gpus(of) && package.steps.system == System::Cmake {
            flags.extend(export.data().rocm.cmake_flags.iter().map(Text::literal));
        }
        for flag in &package.steps.flags {
            let written = flag.to_string();
            let compiler = written.strip_prefix(C_COMPILER_FLAG);
            flags.push(match compiler.and_then(|name| self.own_compiler(name)) {
                Some(own) => Text::literal(C_COMPILER_FLAG).then(own),
                None => self.render(flag, of)?,
            });
        }
        Ok(flags)
    }
}

fn no_toolchain(what: &str) -> Diagnostic {
    diagnostic!("{what} names rocbuild's toolchain, which an export does not have")
        .hint("limit it with `when = \"toolchain == pinned\"`")
}

/// Where the ecosystem's replacement for a package keeps the path `rest`.
fn moved(export: &ExportPlan, package: NodeId, rest: &str) -> String {
    // In reverse order, a folder comes before the folders that hold it.
    for (from, to) in export.packaging[package].folders.iter().rev() {
        let inside = match from.as_str() {
            "" => Some(rest),
            _ => after_folder(rest, from),
        };
        if let Some(inside) = inside {
            let slash = if to.is_empty() { "" } else { "/" };
            return format!("{slash}{to}{inside}");
        }
    }
    rest.to_owned()
}

/// Whether any step or substitution of a package holds this placeholder.
pub fn uses(package: &Package, placeholder: &Part) -> bool {
    let steps = &package.steps;
    let replacements = package.substitutions.iter().map(|entry| &entry.replace);
    let mut all = steps
        .scripts()
        .chain(&steps.flags)
        .chain(&package.checks.commands)
        .chain(&steps.compiler)
        .chain(steps.env.values())
        .chain(replacements);
    all.any(|template| template.parts().contains(placeholder))
}

pub fn uses_build_folder(script: &Template) -> bool {
    script.parts().contains(&Part::Build)
}
