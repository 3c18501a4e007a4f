//! The parameters that build one package, alone in its easyconfig or as a component of a Bundle.

use super::{
    SHELL, escape,
    python::{Parameters, Value},
    table,
    toolchain::{Toolchain, Toolchains},
};
use crate::{
    builder::PYTHON_FOLDER,
    digest::Digest,
    event,
    export::{
        Job,
        archive::{self, Archive, Supply, folder},
        shell::{AUTORECONF, DEFAULT_COMPILERS, Shell},
        stack::Stack,
        substitute,
        text::{Places, Text, uses, uses_build_folder},
    },
    plan::{DependencyKind, Package},
    recipe::{Template, schema::System, template::Part},
};
use anyhow::{Context, Result, ensure};

pub const INSTALL_FOLDER: &str = "%(installdir)s";

pub struct Component<'a> {
    pub job: &'a Job<'a>,
    pub toolchains: &'a Toolchains<'a>,
    pub index: usize,
    pub archives: Vec<Archive<'a>>,
    pub in_bundle: bool,
}

fn in_build_folder(name: &str) -> Text {
    Text::path("%(builddir)s").and("/").and(name)
}

/// Commands for EasyBuild to put in front of one of its own.
fn leading(commands: &[String]) -> Value {
    Value::Parts(
        commands
            .iter()
            .map(|command| format!("{command} && "))
            .collect(),
    )
}

impl Component<'_> {
    fn package(&self) -> &Package {
        self.stack().package(self.index)
    }

    pub fn easyblock(&self) -> &'static str {
        let package = self.package();
        let is_for_gpus = package.gpu_targets.is_some() || package.steps.compiler.is_some();
        let on_rocm = matches!(self.toolchains.of(self.index), Toolchain::Of(_));
        match package.steps.system {
            System::Cmake if on_rocm && is_for_gpus => "ROCmComponent",
            System::Cmake => "CMakeMake",
            System::Autotools => "ConfigureMake",
            System::Meson => "MesonNinja",
            System::Python => "PythonPackage",
            System::Script => "Binary",
            System::Bundle => "Bundle",
        }
    }

    /// The entry in a Bundle's `components`.
    pub fn entry(&self) -> Result<Value> {
        let package = self.package();
        ensure!(
            !self.archives.is_empty(),
            "{package} has no source, so it cannot be a component\nhint: remove `parts`"
        );
        let mut specs = Parameters::of([("easyblock", self.easyblock().into())]);
        specs.extend(self.sources()?);
        specs.extend(self.build_options()?);
        let (name, version) = (self.stack().name(self.index), package.version.as_str());
        Ok(Value::Tuple(vec![
            name.into(),
            version.into(),
            Value::Dict(specs),
        ]))
    }

    /// The source folder, if EasyBuild's own unpacking gives it. Components may share an archive.
    fn unpacked_as(&self) -> Option<String> {
        match &self.archives[..] {
            [only] if !self.in_bundle => only.unpacks_as(),
            _ => None,
        }
    }

    fn checksum(&self, archive: &Archive) -> Result<Digest> {
        let commit = archive.source.location.identity();
        let known = self.job.checksums.get(&commit).copied();
        let known = known.or(table(self.stack(), self.index)
            .checksums
            .get(&commit)
            .copied());
        archive.sha256.or(known).with_context(|| {
            let command = match &archive.supply {
                Supply::Url(url) => format!("curl -fL {} | sha256sum", Shell::Plain.literal(url)),
                Supply::Command(command) => format!("{command} && sha256sum {}", archive.name),
            };
            format!(
                "EasyBuild needs the digest of the archive of {}\nhint: pass `--checksum {commit}=SHA256`; `{command}` prints it",
                archive.source.location
            )
        })
    }

    pub fn sources(&self) -> Result<Parameters> {
        let (mut sources, mut patches, mut checksums) = (Vec::new(), Vec::new(), Vec::new());
        let mut vouch = |name: &str, digest: Digest| {
            checksums.push(Value::Dict(Parameters::of([(
                name,
                digest.to_string().into(),
            )])));
        };
        for archive in &self.archives {
            let mut source = Parameters::default();
            if let Supply::Url(url) = &archive.supply {
                let (folder, file) = url.rsplit_once('/').unwrap_or_default();
                source.set("source_urls", Value::list([escape(folder) + "/"]));
                source.set(
                    "download_filename",
                    if file == archive.name {
                        String::new()
                    } else {
                        escape(file)
                    },
                );
            }
            source.set("filename", &archive.name);
            if self.unpacked_as().is_none() {
                // EasyBuild formats this command once more, to put the file's name at `%s`.
                let name = &self.package().name;
                let enter = [format!("mkdir -p {name}"), format!("cd {name}")];
                let commands = [&enter[..], &archive.unpack(SHELL, "\0")]
                    .concat()
                    .join(" && ");
                source.set(
                    "extract_cmd",
                    commands.replace('%', "%%").replace('\0', "%s"),
                );
            }
            sources.push(Value::Dict(source));
            vouch(&archive.name, self.checksum(archive)?);
        }
        for patch in &self.package().patches {
            let name = archive::file_name(&patch.name);
            let mut entry =
                Parameters::of([("name", name.as_str().into()), ("level", Value::Name("1"))]);
            entry.set("sourcepath", self.patch_folder());
            patches.push(Value::Dict(entry));
            vouch(&name, Digest::of(&patch.text));
        }
        let instructions: Vec<_> = self
            .archives
            .iter()
            .filter_map(Archive::instructions)
            .collect();
        instructions.iter().for_each(event::note);
        let whys: Vec<_> = self
            .package()
            .patches
            .iter()
            .filter_map(|patch| patch.why.as_deref())
            .collect();
        let mut parameters = Parameters::default();
        parameters.set("download_instructions", escape(&instructions.join("\n")));
        parameters.set("sources", Value::List(sources));
        parameters.explain("patches", Value::List(patches), &whys.join("\n"));
        parameters.set("checksums", Value::List(checksums));
        Ok(parameters)
    }

    /// Where patches apply, if that is not where EasyBuild would apply them.
    fn patch_folder(&self) -> String {
        if self.in_bundle {
            // A component's patches start from its start_dir.
            let subdir = folder(&self.package().steps.subdir).into_iter();
            return subdir
                .flat_map(|path| path.split('/'))
                .map(|_| "../")
                .collect();
        }
        let top = self.archives.first().and_then(|first| first.top.clone());
        if top.is_some() && top == self.unpacked_as() {
            String::new()
        } else {
            self.source().joined(escape)
        }
    }

    /// Where the build files are.
    fn project(&self) -> Text {
        self.source().under(folder(&self.package().steps.subdir))
    }

    pub fn build_options(&self) -> Result<Parameters> {
        let (steps, mut parameters) = (&self.package().steps, Parameters::default());
        if steps.system == System::Bundle {
            return Ok(parameters);
        }
        if !self.archives.is_empty() {
            // A component's is read before its templates are known, relative to the build folder.
            let (project, top) = (self.project().joined(escape), "%(builddir)s/");
            parameters.set(
                "start_dir",
                project
                    .strip_prefix(top)
                    .filter(|_| self.in_bundle)
                    .unwrap_or(&project),
            );
        }
        // Its dependencies' modules set their variables, but an earlier component has none yet.
        let (stack, owner) = (self.stack(), self.stack().owner(self.index));
        let siblings = stack
            .needs(self.index, DependencyKind::Build)
            .into_iter()
            .filter(|at| stack.owner(*at) == owner);
        let exports = SHELL.exports(self, &stack.variables(self.index, siblings))?;
        let preparing = [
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
        let flags = self.flags(self.index, self.easyblock() != "ROCmComponent")?;
        let flags = Value::Parts(flags.iter().map(|flag| SHELL.word(flag) + " ").collect());
        let (staging, finishing) = self.installation()?;
        match steps.system {
            System::Script => {
                let commands =
                    [preparing, staging, self.scripts(&steps.script)?, finishing].concat();
                let mut parts: Vec<_> = commands
                    .iter()
                    .map(|command| format!("{command} && "))
                    .collect();
                parts
                    .last_mut()
                    .into_iter()
                    .for_each(|last| last.truncate(last.len() - " && ".len()));
                parameters.set("extract_sources", Value::Name("True"));
                parameters.set("prepend_to_path", Value::Name("[]"));
                parameters.explain("install_cmd", Value::Parts(parts), &whys);
                return Ok(parameters);
            }
            System::Python => {
                ensure!(
                    !self.in_bundle,
                    "a Python package cannot be a component\nhint: remove it from `parts`"
                );
                parameters.explain("preinstallopts", leading(&preparing), &whys);
                parameters.set("installopts", flags);
                parameters.set("options", self.python_module());
            }
            _ => {
                parameters.extend(self.configure_settings());
                let bootstrap =
                    (steps.system == System::Autotools).then(|| format!("{{ {AUTORECONF}; }}"));
                parameters.explain(
                    "preconfigopts",
                    leading(&[preparing, Vec::from_iter(bootstrap)].concat()),
                    &whys,
                );
                parameters.set("configopts", flags);
                parameters.set("prebuildopts", leading(&exports));
                parameters.set(
                    "preinstallopts",
                    leading(&[exports.clone(), staging].concat()),
                );
            }
        }
        if self.in_bundle {
            parameters.set(
                "installopts",
                Value::Parts(
                    finishing
                        .iter()
                        .map(|command| format!(" && {command}"))
                        .collect(),
                ),
            );
        } else if !finishing.is_empty() {
            parameters.set(
                "postinstallcmds",
                Value::list([[exports, finishing].concat().join(" && ")]),
            );
        }
        Ok(parameters)
    }

    fn configure_settings(&self) -> Parameters {
        let (steps, mut parameters) = (&self.package().steps, Parameters::default());
        match steps.system {
            System::Cmake if self.in_bundle || uses(self.package(), &Part::Build) => {
                parameters.set(
                    "separate_build_dir",
                    format!("{}-build", self.package().name),
                );
            }
            System::Meson => parameters.set("build_type", "release"),
            _ => {}
        }
        // It wraps hipcc, so that outputs get the run paths that the sanity check asks for.
        if self.easyblock() == "ROCmComponent" && steps.compiler == Some(Template::literal("hipcc"))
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
        let (enter, leave) = (format!("pushd {}", SHELL.word(folder)), "popd".to_owned());
        if commands.is_empty() || self.archives.is_empty() {
            commands
        } else {
            [vec![enter], commands, vec![leave]].concat()
        }
    }

    fn substitutions(&self) -> Result<Vec<String>> {
        let mut commands = Vec::new();
        for entry in &self.package().substitutions {
            let replacement = self.render(&entry.replace, self.index)?;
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
            commands.push(SHELL.script(&self.script(script, self.index)?));
        }
        Ok(self.within(&self.project(), commands))
    }
}

impl Places for Component<'_> {
    fn stack(&self) -> &Stack {
        self.toolchains.stack
    }

    fn prefix(&self, of: usize, rest: &str) -> Result<Text> {
        if self.stack().owner(of) == self.stack().owner(self.index) {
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
        match self.archives.is_empty() {
            true => Text::path("%(builddir)s"),
            false => in_build_folder(&self.unpacked_as().unwrap_or(self.package().name.clone())),
        }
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
