//! The parameters that configure, build and install a component.

use super::{
    build_systems::{ROCM_COMPONENT, flag_parameters},
    component::{Component, INSTALL_FOLDER, SHELL, in_build_folder},
    python::{Parameters, Value, escape},
};
use crate::{
    build_system::PYTHON_FOLDER,
    export::{
        archive::folder,
        places::{Places, uses, uses_build_folder},
        shell::DEFAULT_COMPILERS,
        substitute,
        text::{Piece, Text},
        variables::COMPILER,
    },
    plan::DependencyKind,
    recipe::{Template, is_name, schema::System, template::Part},
};
use anyhow::{Result, ensure};

pub const POST_INSTALL: &str = "postinstallcmds";

/// Commands for EasyBuild to put in front of one of its own commands.
fn leading(commands: &[String]) -> Vec<String> {
    let each = commands.iter().map(|command| format!("{command} && "));
    each.collect()
}

/// Commands for EasyBuild to put after one of its own commands.
fn trailing(commands: &[String]) -> Value {
    Value::Parts(
        commands
            .iter()
            .map(|command| format!(" && {command}"))
            .collect(),
    )
}

/// Commands that make up a whole step.
fn in_sequence(commands: &[String]) -> Vec<String> {
    let Some((last, earlier)) = commands.split_last() else {
        return Vec::new();
    };
    let mut parts = leading(earlier);
    parts.push(last.clone());
    parts
}

impl Component<'_> {
    /// Where the build files are.
    fn project(&self) -> Text {
        self.source().under(folder(&self.package().steps.subdir))
    }

    fn start_dir(&self) -> String {
        // A relative path starts in the folder that EasyBuild has unpacked.
        if self.top_folder().is_some() {
            let parts = [
                self.archives[0].from(),
                folder(&self.package().steps.subdir),
            ];
            return escape(&Vec::from_iter(parts.into_iter().flatten()).join("/"));
        }
        let project = self.project().joined(escape);
        // EasyBuild reads a component's start_dir before it knows the templates, so the path
        // must be relative.
        match project.strip_prefix("%(builddir)s/") {
            Some(relative) if self.in_bundle => relative.to_owned(),
            _ => project,
        }
    }

    /// The `compiler_toolchain` with which the easyblock chooses and wraps the recipe's compiler.
    fn wrapped_compiler(&self) -> Option<&'static str> {
        let compiler = self.package().steps.compiler.as_ref()?.to_string();
        let known = self.export().data().rocm.compilers.get(&compiler)?;
        (self.easyblock() == ROCM_COMPONENT).then_some(known)
    }

    /// The commands that set the build's variables.
    fn exports(&self) -> Result<Vec<String>> {
        // Dependencies set their variables through their modules, but an earlier component of the
        // same Bundle has no module yet.
        let export = self.export();
        let needed = export.setters(self.id, DependencyKind::Build).into_iter();
        let siblings = needed.filter(|at| export.owner(*at) == export.owner(self.id));
        let mut variables = export.variables(self.id, siblings);
        if self.wrapped_compiler().is_some() && !export.script_reads(self.id, COMPILER) {
            variables.retain(|variable| variable.name != COMPILER);
        }
        self.export_commands(SHELL, &variables)
    }

    /// The Python variable that holds `exports`, if more than one step needs them.
    fn shared_name(&self) -> Result<Option<String>> {
        let steps = &self.package().steps;
        let exports = self.exports()?;
        let compiler = format!("export {COMPILER}=");
        let has_later_scripts = !steps.test.is_empty() || !steps.after.is_empty();
        let is_needed_once = match steps.system {
            System::Bundle | System::Script => true,
            System::Python => !has_later_scripts,
            // CMake keeps the compiler in its cache.
            System::Cmake => {
                !has_later_scripts && exports.iter().all(|it| it.starts_with(&compiler))
            }
            System::Autotools | System::Meson => false,
        };
        if exports.is_empty() || is_needed_once {
            return Ok(None);
        }
        if !self.in_bundle {
            return Ok(Some("local_env".into()));
        }
        let name = self
            .package()
            .name
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        Ok(Some(format!("local_{name}_env")))
    }

    pub fn shared_variables(&self) -> Result<Parameters> {
        let mut parameters = Parameters::default();
        if let Some(name) = self.shared_name()? {
            parameters.set(&name, Value::Parts(leading(&self.exports()?)));
        }
        Ok(parameters)
    }

    pub fn build_options(&self) -> Result<Parameters> {
        let steps = &self.package().steps;
        let mut parameters = Parameters::default();
        if steps.system == System::Bundle {
            return Ok(parameters);
        }
        if !self.archives.is_empty() {
            parameters.set("start_dir", self.start_dir());
        }
        let shared = self.shared_name()?;
        let with_variables = |parts: Vec<String>| match &shared {
            Some(name) => Value::After(name.clone(), parts),
            None => Value::Parts(parts),
        };
        let mut preparing = self.substitutions()?;
        if shared.is_none() {
            preparing.extend(self.exports()?);
        }
        preparing.extend(self.scripts(&steps.before)?);
        let whys: Vec<_> = self
            .package()
            .substitutions
            .iter()
            .filter_map(|entry| entry.why.as_deref())
            .collect();
        let whys = whys.join("\n");
        let mut flags = self.flags(self.id, self.easyblock() != ROCM_COMPONENT)?;
        let flags_as_parameters = self.take_parameters(&mut flags);
        let flags = Value::Parts(flags.iter().map(|flag| SHELL.word(flag) + " ").collect());
        let (staging, mut finishing) = self.installation()?;
        let testing = self.scripts(&steps.test)?;
        match steps.system {
            System::Script => {
                let commands = [
                    preparing,
                    staging,
                    self.scripts(&steps.script)?,
                    testing,
                    finishing,
                ]
                .concat();
                parameters.set("extract_sources", Value::Name("True"));
                parameters.set("prepend_to_path", Value::Name("[]"));
                parameters.explain("install_cmd", Value::Parts(in_sequence(&commands)), &whys);
                return Ok(parameters);
            }
            System::Python => {
                ensure!(
                    !self.in_bundle,
                    diagnostic!("a Python package cannot be a component")
                        .hint("remove it from `parts`")
                );
                parameters.explain("preinstallopts", with_variables(leading(&preparing)), &whys);
                parameters.set("installopts", flags);
                // pip builds and installs in one step.
                finishing.splice(..0, testing);
                parameters.set("options", self.python_module());
            }
            _ => {
                parameters.extend(flags_as_parameters);
                parameters.extend(self.configure_settings());
                if let Some(script) = self.build_system().bootstrap {
                    preparing.push(format!("{{ {script}; }}"));
                }
                parameters.explain("preconfigopts", with_variables(leading(&preparing)), &whys);
                parameters.set("configopts", flags);
                parameters.set("prebuildopts", with_variables(Vec::new()));
                // CMake installs without compiling, but tests and a component's `after` run in that shell.
                let staging = [testing, staging].concat();
                if steps.system != System::Cmake || !staging.is_empty() {
                    parameters.set("preinstallopts", with_variables(leading(&staging)));
                }
            }
        }
        if self.in_bundle {
            parameters.set("installopts", trailing(&finishing));
        } else if !finishing.is_empty() {
            let commands = with_variables(in_sequence(&finishing));
            parameters.set(POST_INSTALL, Value::List(vec![commands]));
        }
        Ok(parameters)
    }

    /// Takes out the flags that the easyblock has parameters for. The last of each kind counts.
    fn take_parameters(&self, flags: &mut Vec<Text>) -> Parameters {
        let mut parameters = Parameters::default();
        for parameter in flag_parameters(self.package().steps.system) {
            let value_of = |flag: &Text| {
                let [Piece::Literal(text)] = flag.pieces() else {
                    return None;
                };
                let mut spellings = parameter.spellings.iter();
                let value = spellings.find_map(|start| text.strip_prefix(start))?;
                // The easyblock puts the value into a command unquoted.
                value.split('/').all(is_name).then(|| value.to_owned())
            };
            let given = flags.iter().rev().find_map(value_of);
            flags.retain(|flag| value_of(flag).is_none());
            let usual = self.build_system().build_type;
            let usual = usual.filter(|_| parameter.key == "build_type");
            let value = given.as_deref().or(usual);
            if let Some(value) = value.filter(|it| *it != parameter.default) {
                parameters.set(parameter.key, value);
            }
        }
        parameters
    }

    fn configure_settings(&self) -> Parameters {
        let package = self.package();
        let mut parameters = Parameters::default();
        if package.steps.system == System::Cmake && (self.in_bundle || uses(package, &Part::Build))
        {
            parameters.set("separate_build_dir", format!("{}-build", package.name));
        }
        // The wrappers give outputs the run paths that the sanity check asks for.
        match self.wrapped_compiler() {
            Some("default") => parameters.explain(
                "abs_path_compilers",
                Value::Name("True"),
                "CMake finds the RPATH wrappers only by their full paths",
            ),
            Some(toolchain) => parameters.set("compiler_toolchain", toolchain),
            None => {}
        }
        parameters
    }

    /// The sanity check imports a module, by default the one with the easyconfig's name.
    fn python_module(&self) -> Value {
        let mut inside = self
            .package()
            .checks
            .files
            .iter()
            .filter_map(|file| file.strip_prefix(PYTHON_FOLDER));
        let name = inside.find_map(|path| path.split(['/', '.']).nth(1));
        let name = name.map_or(Value::Name("False"), Value::from);
        Value::Dict(Parameters::of([("modulename", name)]))
    }

    /// What comes before the install command, and after it. A component's `after` must see only
    /// its own files, so it installs into a folder of its own first.
    fn installation(&self) -> Result<(Vec<String>, Vec<String>)> {
        let steps = &self.package().steps;
        let mut finishing = self.scripts(&steps.after)?;
        if !self.in_bundle || finishing.is_empty() {
            return Ok((Vec::new(), finishing));
        }
        finishing.push(format!(
            "cp -a \"$DESTDIR\"{INSTALL_FOLDER}/. {INSTALL_FOLDER}"
        ));
        let folder = in_build_folder(&format!("{}-staged", self.package().name));
        let staging = vec![
            SHELL.export("DESTDIR", &folder, false),
            format!("mkdir -p \"$DESTDIR\"{INSTALL_FOLDER}"),
        ];
        Ok((staging, finishing))
    }

    /// `commands`, run in `folder` without moving the shell that EasyBuild started.
    fn within(&self, folder: &Text, commands: Vec<String>) -> Vec<String> {
        if commands.is_empty() || self.archives.is_empty() {
            return commands;
        }
        let mut all = vec![format!("pushd {}", SHELL.word(folder))];
        all.extend(commands);
        all.push("popd".into());
        all
    }

    fn substitutions(&self) -> Result<Vec<String>> {
        let mut commands = Vec::new();
        for entry in &self.package().substitutions {
            let replacement = self.render(&entry.replace, self.id)?;
            let is_matching = self.export().is_matching(self.id, entry);
            let with_sed = substitute::with_sed(entry, &replacement, SHELL, is_matching);
            commands
                .extend(with_sed.or_else(|_| substitute::with_python(entry, &replacement, SHELL))?);
        }
        Ok(self.within(&self.source(), commands))
    }

    fn scripts(&self, scripts: &[Template]) -> Result<Vec<String>> {
        if scripts.is_empty() {
            return Ok(Vec::new());
        }
        let mut commands = vec![
            DEFAULT_COMPILERS.to_owned(),
            format!("export PREFIX={INSTALL_FOLDER} JOBS=%(parallel)s"),
        ];
        if self.package().gpu_targets.is_some() {
            commands.push(SHELL.export("GPU_TARGETS", &self.targets(false), false));
        }
        if scripts.iter().any(uses_build_folder) {
            commands.push(format!("mkdir -p {}", SHELL.word(&self.build())));
        }
        for script in scripts {
            commands.push(SHELL.script(&self.script(script, self.id)?));
        }
        Ok(self.within(&self.project(), commands))
    }
}
