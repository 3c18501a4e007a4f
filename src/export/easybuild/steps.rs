//! The parameters that configure, build and install a component.

use super::{
    build_systems::ROCM_COMPONENT,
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
        text::Text,
    },
    plan::DependencyKind,
    recipe::{Template, schema::System, template::Part},
};
use anyhow::{Result, ensure};

/// Commands for EasyBuild to put in front of one of its own.
fn leading(commands: &[String]) -> Value {
    Value::Parts(
        commands
            .iter()
            .map(|command| format!("{command} && "))
            .collect(),
    )
}

/// Commands for EasyBuild to put after one of its own.
fn trailing(commands: &[String]) -> Value {
    Value::Parts(
        commands
            .iter()
            .map(|command| format!(" && {command}"))
            .collect(),
    )
}

/// Commands that make up a whole step.
fn in_sequence(commands: &[String]) -> Value {
    let mut parts = commands.to_vec();
    if let Some((_last, earlier)) = parts.split_last_mut() {
        for command in earlier {
            command.push_str(" && ");
        }
    }
    Value::Parts(parts)
}

impl Component<'_> {
    /// Where the build files are.
    fn project(&self) -> Text {
        self.source().under(folder(&self.package().steps.subdir))
    }

    fn start_dir(&self) -> String {
        let project = self.project().joined(escape);
        // EasyBuild reads a component's before it knows the templates, so it must be relative.
        match project.strip_prefix("%(builddir)s/") {
            Some(relative) if self.in_bundle => relative.to_owned(),
            _ => project,
        }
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
        // Its dependencies' modules set their variables, but an earlier component has none yet.
        let export = self.export();
        let owner = self.export().owner(self.id);
        let siblings = export
            .needs(self.id, DependencyKind::Build)
            .into_iter()
            .filter(|at| export.owner(*at) == owner);
        let exports = SHELL.exports(self, &export.variables(self.id, siblings))?;
        let mut preparing = [
            self.substitutions()?,
            exports.clone(),
            self.scripts(&steps.before)?,
        ]
        .concat();
        let whys: Vec<_> = self
            .package()
            .substitutions
            .iter()
            .filter_map(|entry| entry.why.as_deref())
            .collect();
        let whys = whys.join("\n");
        let flags = self.flags(self.id, self.easyblock() != ROCM_COMPONENT)?;
        let flags = Value::Parts(flags.iter().map(|flag| SHELL.word(flag) + " ").collect());
        let (staging, finishing) = self.installation()?;
        match steps.system {
            System::Script => {
                let commands =
                    [preparing, staging, self.scripts(&steps.script)?, finishing].concat();
                parameters.set("extract_sources", Value::Name("True"));
                parameters.set("prepend_to_path", Value::Name("[]"));
                parameters.explain("install_cmd", in_sequence(&commands), &whys);
                return Ok(parameters);
            }
            System::Python => {
                ensure!(
                    !self.in_bundle,
                    diagnostic!("a Python package cannot be a component")
                        .hint("remove it from `parts`")
                );
                parameters.explain("preinstallopts", leading(&preparing), &whys);
                parameters.set("installopts", flags);
                parameters.set("options", self.python_module());
            }
            _ => {
                parameters.extend(self.configure_settings());
                if let Some(script) = self.build_system().bootstrap {
                    preparing.push(format!("{{ {script}; }}"));
                }
                parameters.explain("preconfigopts", leading(&preparing), &whys);
                parameters.set("configopts", flags);
                parameters.set("prebuildopts", leading(&exports));
                parameters.set(
                    "preinstallopts",
                    leading(&[exports.clone(), staging].concat()),
                );
            }
        }
        if self.in_bundle {
            parameters.set("installopts", trailing(&finishing));
        } else if !finishing.is_empty() {
            parameters.set(
                "postinstallcmds",
                Value::list([[exports, finishing].concat().join(" && ")]),
            );
        }
        Ok(parameters)
    }

    fn configure_settings(&self) -> Parameters {
        let steps = &self.package().steps;
        let mut parameters = Parameters::default();
        match steps.system {
            System::Cmake if self.in_bundle || uses(self.package(), &Part::Build) => {
                parameters.set(
                    "separate_build_dir",
                    format!("{}-build", self.package().name),
                );
            }
            // CMakeMake's default build type is already the right one.
            System::Meson => parameters.set(
                "build_type",
                self.build_system().build_type.unwrap_or_default(),
            ),
            _ => {}
        }
        // It wraps hipcc, so that outputs get the run paths that the sanity check asks for.
        if self.easyblock() == ROCM_COMPONENT && steps.compiler == Some(Template::literal("hipcc"))
        {
            parameters.set("compiler_toolchain", "hipcc");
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
        let mut finishing = self.scripts(&self.package().steps.after)?;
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
            let with_sed = substitute::with_sed(entry, &replacement, SHELL);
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
