//! Easyconfigs: one for each package, or a Bundle for a package with its parts.

mod component;
mod python;
mod toolchain;
mod variables;

use super::{
    Files, Job,
    archive::{self, Archive},
    shell::Shell,
    stack::Stack,
    text::{Places, Text},
};
use crate::{
    builder::PYTHON_FOLDER,
    plan::DependencyKind,
    recipe::{packaging::EasyBuild, schema::System},
};
use anyhow::{Result, ensure};
use component::Component;
use python::{Parameters, Value};
use std::collections::BTreeSet;
use toolchain::{Module, Toolchain, Toolchains};

const SHELL: Shell = Shell::EasyBuild;

pub fn generate(job: &Job, stack: &Stack) -> Result<Files> {
    let (toolchains, mut files) = (Toolchains::new(stack, job.gcccore)?, Files::default());
    stack.for_each_written(|index| {
        let members = stack.members(index);
        let component = |member: &usize| {
            let archives = Archive::all(stack.package(*member))?;
            Ok(Component {
                job,
                toolchains: &toolchains,
                index: *member,
                archives,
                in_bundle: members.len() > 1,
            })
        };
        let components = members.iter().map(component).collect::<Result<_>>()?;
        let config = Config {
            toolchains: &toolchains,
            index,
            toolchain: toolchains.of(index),
            components,
        };
        let module = toolchains.module(index);
        files.add(
            file_name(&module, toolchains.identify(config.toolchain))?,
            config.render()?,
        )?;
        if let Some(name) = table(stack, index).toolchain {
            let text = config.toolchain_bundle(&name)?;
            files.add(file_name(&Module { name, ..module }, None)?, text)?;
        }
        let mut patches = members
            .iter()
            .flat_map(|member| &stack.package(*member).patches);
        patches.try_for_each(|patch| files.add(archive::file_name(&patch.name), &*patch.text))
    })?;
    Ok(files)
}

fn table(stack: &Stack, index: usize) -> EasyBuild {
    let recipe = stack.package(index).recipe.as_ref();
    recipe
        .and_then(|recipe| recipe.packaging.easybuild.clone())
        .unwrap_or_default()
}

/// The name by which the robot finds an easyconfig.
fn file_name(module: &Module, toolchain: Option<(String, String)>) -> Result<String> {
    let toolchain = toolchain.map(|(name, version)| format!("-{name}-{version}"));
    let Module {
        name,
        version,
        suffix,
        ..
    } = module;
    let name = format!(
        "{name}-{version}{}{suffix}.eb",
        toolchain.unwrap_or_default()
    );
    ensure!(
        crate::recipe::is_name(&name),
        "`{name}` is no name for an easyconfig\nhint: use letters, digits and - _ . + in [packaging.easybuild]"
    );
    Ok(name)
}

/// Text that is not for a shell. EasyBuild leaves `%` alone, except in front of `(word)s`.
fn escape(text: &str) -> String {
    let template = regex::Regex::new(r"(%+)(\(\w+\)s)").expect("valid");
    template.replace_all(text, "$1$1$2").into_owned()
}

fn paragraphs(all: &[Parameters]) -> String {
    let written = all
        .iter()
        .map(Parameters::assignments)
        .filter(|text| !text.is_empty());
    written.collect::<Vec<_>>().join("\n")
}

struct Config<'a> {
    toolchains: &'a Toolchains<'a>,
    index: usize,
    toolchain: Toolchain,
    components: Vec<Component<'a>>,
}

impl Config<'_> {
    fn stack(&self) -> &Stack {
        self.toolchains.stack
    }

    fn render(&self) -> Result<String> {
        let class = table(self.stack(), self.index)
            .moduleclass
            .unwrap_or("tools".into());
        let (easyblock, sources, build) = match &self.components[..] {
            [only] => (only.easyblock(), only.sources()?, only.build_options()?),
            several => {
                let all = several
                    .iter()
                    .map(Component::entry)
                    .collect::<Result<Vec<_>>>()?;
                (
                    "Bundle",
                    Parameters::default(),
                    Parameters::of([("components", Value::List(all))]),
                )
            }
        };
        let module = self.toolchains.module(self.index);
        Ok(paragraphs(&[
            Parameters::of([("easyblock", easyblock.into())]),
            identity(&module),
            self.about(&self.stack().description(self.index)),
            Parameters::of([("toolchain", self.toolchains.value(self.toolchain))]),
            sources,
            self.dependencies()?,
            self.targets()?,
            build,
            self.sanity_checks()?,
            variables::for_module(&self.components)?,
            Parameters::of([("moduleclass", class.into())]),
        ]))
    }

    fn about(&self, description: &str) -> Parameters {
        let homepage = self.stack().recipe(self.index).package.homepage.as_deref();
        let homepage = escape(homepage.unwrap_or("(none)"));
        Parameters::of([
            ("homepage", homepage.into()),
            ("description", escape(description).into()),
        ])
    }

    /// The easyconfig that makes this compiler a toolchain.
    fn toolchain_bundle(&self, name: &str) -> Result<String> {
        let compiler = self.toolchains.module(self.index);
        let core = Value::Tuple(vec![
            "GCCcore".into(),
            self.toolchains.gcccore.as_str().into(),
        ]);
        let on_core = |Module {
                           name,
                           version,
                           suffix,
                           ..
                       }: Module| {
            Value::Tuple(vec![
                name.into(),
                version.into(),
                suffix.into(),
                core.clone(),
            ])
        };
        let binutils = self.toolchains.shipped("binutils", Toolchain::Core)?;
        let dependencies = vec![core.clone(), on_core(binutils), on_core(compiler.clone())];
        Ok(paragraphs(&[
            Parameters::of([("easyblock", "Bundle".into())]),
            identity(&Module {
                name: name.into(),
                ..compiler.clone()
            }),
            self.about(&format!("The compiler toolchain of {}.", compiler.name)),
            Parameters::of([("toolchain", Value::Name("SYSTEM"))]),
            Parameters::of([("dependencies", Value::List(dependencies))]),
            Parameters::of(
                ["altroot", "altversion"].map(|key| (key, compiler.name.as_str().into())),
            ),
            Parameters::of([("moduleclass", "compiler".into())]),
        ]))
    }

    fn dependencies(&self) -> Result<Parameters> {
        let (stack, toolchains) = (self.stack(), self.toolchains);
        let (mut build, mut run) = (BTreeSet::new(), BTreeSet::new());
        let shipped = |entry: &str| toolchains.shipped(entry, self.toolchain);
        for Component { index, .. } in &self.components {
            let package = stack.package(*index);
            let core = (self.toolchain == Toolchain::Core
                && package.steps.system != System::Bundle)
                .then_some("binutils");
            let own = package.packaging.build.iter().map(String::as_str);
            for entry in toolchains.tools(*index).into_iter().chain(core).chain(own) {
                build.insert(shipped(entry)?);
            }
            let python = (package.steps.system == System::Python).then_some("Python");
            for entry in package
                .packaging
                .run
                .iter()
                .map(String::as_str)
                .chain(python)
            {
                run.insert(shipped(entry)?);
            }
            for (other, kind) in &stack.plan.nodes[*index].dependencies {
                if stack.owner(*other) != self.index {
                    let list = if *kind == DependencyKind::Build {
                        &mut build
                    } else {
                        &mut run
                    };
                    list.extend(toolchains.modules(*other)?);
                }
            }
        }
        let in_toolchain = match self.toolchain {
            Toolchain::Of(compiler) => toolchains.modules(compiler)?,
            _ => Vec::new(),
        };
        let mut parameters = Parameters::default();
        for (key, modules) in [("builddependencies", &build - &run), ("dependencies", run)] {
            let needed = modules
                .iter()
                .filter(|module| !in_toolchain.contains(module));
            parameters.set(
                key,
                Value::list(needed.map(|module| module.tuple(self.toolchain))),
            );
        }
        Ok(parameters)
    }

    fn targets(&self) -> Result<Parameters> {
        let packages = self
            .components
            .iter()
            .map(|part| self.stack().package(part.index));
        let mut all = packages.filter_map(|package| package.gpu_targets.as_ref());
        let mut parameters = Parameters::default();
        if let Some(targets) = all.next() {
            ensure!(
                all.all(|other| other.joined(";") == targets.joined(";")),
                "the parts of its Bundle have different GPU targets\nhint: name targets that all support with --gpu"
            );
            let targets = Value::list(targets.iter().map(ToString::to_string));
            parameters.explain(
                "amdgcn_capabilities",
                targets,
                "--amdgcn-capabilities overrides these.",
            );
        }
        Ok(parameters)
    }

    fn sanity_checks(&self) -> Result<Parameters> {
        let (mut files, mut dirs, mut commands) = (Vec::new(), Vec::new(), Vec::new());
        for component in &self.components {
            let package = self.stack().package(component.index);
            let folders = table(self.stack(), component.index).dirs;
            for path in &package.checks.files {
                let python = path
                    .strip_prefix(PYTHON_FOLDER)
                    .filter(|_| package.steps.system == System::Python);
                let moved = python
                    .map(|rest| format!("lib/python%(pyshortver)s/site-packages{}", escape(rest)));
                let list = if folders.contains(path) {
                    &mut dirs
                } else {
                    &mut files
                };
                list.push(moved.unwrap_or_else(|| escape(path)));
            }
            for command in &package.checks.commands {
                // Only the module is loaded by then, and the user's home is no place for scratch files.
                let mut words = vec![r#"HOME="$(mktemp -d)" PREFIX=%(installdir)s"#.to_owned()];
                if package.gpu_targets.is_some() {
                    words.push(format!(
                        "GPU_TARGETS={}",
                        SHELL.word(&component.targets(false))
                    ));
                }
                for (name, value) in package
                    .steps
                    .env
                    .iter()
                    .filter(|(name, _)| name.starts_with("OPTION_"))
                {
                    words.push(format!(
                        "{name}={}",
                        SHELL.word(&component.render(value, component.index)?)
                    ));
                }
                let script: Text = component.script(command, component.index)?;
                commands.push(format!("{} {}", words.join(" "), SHELL.script(&script)));
            }
        }
        // With no paths at all, EasyBuild insists on both bin and lib.
        if files.is_empty() && dirs.is_empty() {
            dirs.push(".".into());
        }
        let mut parameters = Parameters::default();
        if self
            .components
            .iter()
            .any(|part| part.easyblock() != "Bundle")
        {
            let paths =
                Parameters::of([("files", Value::list(files)), ("dirs", Value::list(dirs))]);
            parameters.set("sanity_check_paths", Value::Dict(paths));
        }
        parameters.set("sanity_check_commands", Value::list(commands));
        Ok(parameters)
    }
}

fn identity(module: &Module) -> Parameters {
    let mut parameters = Parameters::default();
    parameters.set("name", &module.name);
    parameters.set("version", &module.version);
    parameters.set("versionsuffix", &module.suffix);
    parameters
}
