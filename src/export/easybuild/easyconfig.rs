//! One easyconfig, apart from what its components say about their own builds.

use super::{
    component::{Component, SHELL},
    python::{LIBRARY_EXTENSION, Parameters, Value, escape},
    releases::Releases,
    steps::POST_INSTALL,
    toolchain::{EbToolchain, EbToolchains, Module},
    variables,
};
use crate::{
    build_system::PYTHON_FOLDER,
    export::{export_plan::ExportPlan, places::Places},
    plan::{DependencyKind, NodeId},
    recipe::{Template, schema::System},
};
use anyhow::{Result, ensure};
use std::collections::BTreeSet;

const GUESS: &str = "This version is a guess: check it against the sources of this ROCm release";

fn paragraphs(all: &[Parameters]) -> String {
    let written = all
        .iter()
        .map(Parameters::assignments)
        .filter(|text| !text.is_empty());
    written.collect::<Vec<_>>().join("\n")
}

pub struct Easyconfig<'a> {
    pub toolchains: &'a EbToolchains<'a>,
    pub id: NodeId,
    pub toolchain: EbToolchain,
    pub components: Vec<Component<'a>>,
}

impl Easyconfig<'_> {
    fn export(&self) -> &ExportPlan {
        self.toolchains.export
    }

    pub fn render(&self) -> Result<String> {
        let export = self.export();
        let known_class = export.known(self.id).and_then(|it| it.moduleclass.clone());
        let class = export.easybuild_table(self.id).moduleclass.or(known_class);
        let class = class.unwrap_or("tools".into());
        let mut locals = Parameters::default();
        for component in &self.components {
            locals.extend(component.shared_variables()?);
        }
        let (easyblock, sources, mut build) = match &self.components[..] {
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
        let after_installing = export.packaging[self.id].postinstallcmds.iter();
        build.append(POST_INSTALL, after_installing.map(Value::from).collect());
        let module = self.toolchains.module(self.id);
        let module = self.toolchains.as_named_by(self.id, self.id, module);
        let mut toolchain = Parameters::default();
        toolchain.explain(
            "toolchain",
            self.toolchains.value(self.toolchain, self.id),
            self.compiler_name().map_or("", |name| self.remark(name)),
        );
        let rest = paragraphs(&[
            self.about(&self.export().description(self.id)),
            toolchain,
            sources,
            self.dependencies()?,
            self.targets()?,
            locals,
            build,
            self.sanity_checks()?,
            variables::for_module(&self.components)?,
            Parameters::of([("moduleclass", class.into())]),
        ]);
        Ok(self.start(easyblock, &module, &rest) + &rest)
    }

    /// The easyblock, the name and the versions, with the variables that they or the `rest` use.
    fn start(&self, easyblock: &str, module: &Module, rest: &str) -> String {
        let mut own = Parameters::default();
        let remark = self.remark(self.export().name(self.id));
        own.explain("version", &module.version, remark);
        own.set("versionsuffix", &module.suffix);
        let mut identity = Parameters::of([("name", module.name.as_str().into())]);
        let releases = Releases::of(self.export(), self.id);
        identity.extend(releases.definitions(&(own.assignments() + rest)));
        identity.extend(own);
        paragraphs(&[Parameters::of([("easyblock", easyblock.into())]), identity]) + "\n"
    }

    fn about(&self, description: &str) -> Parameters {
        let homepage = self.export().recipe(self.id).package.homepage.as_deref();
        let homepage = escape(homepage.unwrap_or("(none)"));
        let mut about = Parameters::of([
            ("homepage", homepage.into()),
            ("description", Value::Prose(escape(description))),
        ]);
        let manual = self.export().known(self.id).and_then(|it| it.docs.as_ref());
        about.set("docurls", Value::list(manual));
        about
    }

    fn compiler_name(&self) -> Option<&str> {
        match self.toolchain {
            EbToolchain::Of(compiler) => Some(self.export().name(compiler)),
            _ => None,
        }
    }

    /// The comment that goes above the version of the module with this name, if it needs one.
    fn remark(&self, name: &str) -> &'static str {
        match self.toolchains.guessed.contains(name) {
            true => GUESS,
            false => "",
        }
    }

    /// The modules whose versions this easyconfig guesses.
    pub fn guesses(&self) -> Result<Vec<String>> {
        let dependencies = self.needed_modules()?.into_iter().flatten();
        let mut names = Vec::from_iter(dependencies.map(|module| module.name));
        names.push(self.export().name(self.id).into());
        names.extend(self.compiler_name().map(String::from));
        names.retain(|name| self.toolchains.guessed.contains(name.as_str()));
        Ok(names)
    }

    /// The easyconfig that makes this compiler a toolchain.
    pub fn toolchain_bundle(&self, name: &str) -> Result<String> {
        let compiler = self.toolchains.module(self.id);
        let compiler = self.toolchains.as_named_by(self.id, self.id, compiler);
        let core = Value::Tuple(vec![
            "GCCcore".into(),
            self.toolchains.gcccore.as_str().into(),
        ]);
        let on_core = |module: Module| {
            Value::Tuple(vec![
                module.name.into(),
                module.version.into(),
                module.suffix.into(),
                core.clone(),
            ])
        };
        let binutils = self.toolchains.shipped("binutils", EbToolchain::Core)?;
        let dependencies = vec![core.clone(), on_core(binutils), on_core(compiler.clone())];
        let rest = paragraphs(&[
            self.about(&format!("The compiler toolchain of {}.", compiler.name)),
            Parameters::of([("toolchain", Value::Name("SYSTEM"))]),
            Parameters::of([("dependencies", Value::List(dependencies))]),
            Parameters::of(
                ["altroot", "altversion"].map(|key| (key, compiler.name.as_str().into())),
            ),
            Parameters::of([("moduleclass", "compiler".into())]),
        ]);
        let name = name.into();
        Ok(self.start("Bundle", &Module { name, ..compiler }, &rest) + &rest)
    }

    fn dependencies(&self) -> Result<Parameters> {
        let entry = |module: &Module| {
            let tuple = module.tuple(self.toolchain);
            match self.remark(&module.name) {
                "" => tuple,
                remark => Value::Explained(remark.into(), tuple.into()),
            }
        };
        let [build, run] = self.needed_modules()?;
        let mut parameters = Parameters::default();
        parameters.set("builddependencies", Value::list(build.iter().map(entry)));
        parameters.set("dependencies", Value::list(run.iter().map(entry)));
        Ok(parameters)
    }

    /// The modules that only the build needs, and the others, apart from the toolchain's.
    fn needed_modules(&self) -> Result<[Vec<Module>; 2]> {
        let export = self.export();
        let toolchains = self.toolchains;
        let mut build = BTreeSet::new();
        let mut run = BTreeSet::new();
        let shipped = |entry: &str| toolchains.shipped(entry, self.toolchain);
        let modules = |id: NodeId| -> Result<Vec<Module>> {
            let modules = toolchains.modules(id)?.into_iter();
            Ok(Vec::from_iter(
                modules.map(|it| toolchains.as_named_by(self.id, id, it)),
            ))
        };
        for Component { id, .. } in &self.components {
            let package = export.package(*id);
            for entry in export.tools(*id) {
                build.insert(shipped(entry)?);
            }
            if self.toolchain == EbToolchain::Core && package.steps.system != System::Bundle {
                build.insert(shipped("binutils")?);
            }
            for entry in &export.packaging[*id].build {
                build.insert(shipped(entry)?);
            }
            for entry in &export.packaging[*id].run {
                run.insert(shipped(entry)?);
            }
            if package.steps.system == System::Python {
                run.insert(shipped("Python")?);
            }
            for (other, kind) in &export.plan.nodes[*id].dependencies {
                if export.owner(*other) != self.id {
                    let list = if *kind == DependencyKind::Build {
                        &mut build
                    } else {
                        &mut run
                    };
                    let mut used = modules(*other)?;
                    let provided = &export.packaging[*other].provided;
                    if !provided.is_empty() {
                        // There is one module for each entry.
                        let without = &export.packaging[*id].without;
                        let pairs = used.into_iter().zip(provided);
                        let kept = pairs.filter(|(_, entry)| !without.contains(*entry));
                        used = kept.map(|(module, _)| module).collect();
                    }
                    list.extend(used);
                }
            }
        }
        let in_toolchain = match self.toolchain {
            EbToolchain::Of(compiler) => modules(compiler)?,
            _ => Vec::new(),
        };
        Ok([&build - &run, run].map(|modules| {
            let mut needed = Vec::from_iter(modules);
            needed.retain(|module| !in_toolchain.contains(module));
            // By custom, binutils comes first.
            needed.sort_by_key(|it| (it.name != "binutils", it.name.to_lowercase()));
            needed
        }))
    }

    fn targets(&self) -> Result<Parameters> {
        let packages = self
            .components
            .iter()
            .map(|part| self.export().package(part.id));
        let mut all = packages.filter_map(|package| package.gpu_targets.as_ref());
        let mut parameters = Parameters::default();
        if let Some(targets) = all.next().filter(|_| !self.export().leaves_targets) {
            ensure!(
                all.all(|other| other.joined(";") == targets.joined(";")),
                diagnostic!("the parts of its Bundle have different GPU targets")
                    .hint("name targets that all support with --gpu")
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
        let mut files = Vec::new();
        let mut dirs = Vec::new();
        let mut commands = Vec::new();
        for component in &self.components {
            let package = self.export().package(component.id);
            let folders = self.export().easybuild_table(component.id).dirs;
            for path in &package.checks.files {
                let installed = match path.strip_prefix(PYTHON_FOLDER) {
                    Some(rest) if package.steps.system == System::Python => {
                        format!("lib/python%(pyshortver)s/site-packages{}", escape(rest))
                    }
                    _ => match path.strip_suffix(".so") {
                        Some(stem) => format!("{}.{}", escape(stem), LIBRARY_EXTENSION.mark),
                        None => escape(path),
                    },
                };
                if folders.contains(path) {
                    dirs.push(installed);
                } else {
                    files.push(installed);
                }
            }
            let own = &self.export().packaging[component.id].sanity_check_commands;
            commands.extend_from_slice(own);
            for command in package.checks.commands.iter().filter(|_| own.is_empty()) {
                commands.push(check_command(component, command)?);
            }
        }
        // With no paths at all, EasyBuild insists on both bin and lib. It takes no empty folder either.
        let mut remark = "";
        if files.is_empty() && dirs.is_empty() {
            if self.components.iter().all(|it| it.easyblock() == "Bundle") {
                dirs.push("..".into());
                remark =
                    "It has no files of its own, but the check needs a folder that is not empty";
            } else {
                dirs.push(".".into());
            }
        }
        let paths = Parameters::of([("files", Value::list(files)), ("dirs", Value::list(dirs))]);
        let mut parameters = Parameters::default();
        parameters.explain("sanity_check_paths", Value::Dict(paths), remark);
        parameters.set("sanity_check_commands", Value::list(commands));
        Ok(parameters)
    }
}

/// A check runs with only the module loaded, in a folder of EasyBuild's, so the command enters
/// the prefix and sets the variables that it may use.
fn check_command(component: &Component, command: &Template) -> Result<String> {
    let package = component.package();
    // A temporary home keeps scratch files out of the user's.
    let mut words =
        vec![r#"cd %(installdir)s && HOME="$(mktemp -d)" PREFIX=%(installdir)s"#.to_owned()];
    if package.gpu_targets.is_some() {
        words.push(format!(
            "GPU_TARGETS={}",
            SHELL.word(&component.targets(false))
        ));
    }
    for (name, value) in &package.steps.env {
        if name.starts_with("OPTION_") {
            let value = component.render(value, component.id)?;
            words.push(format!("{name}={}", SHELL.word(&value)));
        }
    }
    words.push(SHELL.script(&component.script(command, component.id)?));
    Ok(words.join(" "))
}

impl Component<'_> {
    /// The entry in a Bundle's `components`.
    fn entry(&self) -> Result<Value> {
        let package = self.package();
        ensure!(
            !self.archives.is_empty(),
            diagnostic!("{package} has no source, so it cannot be a component")
                .hint("remove `parts`")
        );
        let mut specs = Parameters::of([("easyblock", self.easyblock().into())]);
        specs.extend(self.sources()?);
        specs.extend(self.build_options()?);
        let name = self.export().name(self.id);
        let version = self.versioned(package.version.as_str()).joined(escape);
        Ok(Value::Tuple(vec![
            name.into(),
            version.into(),
            Value::Dict(specs),
        ]))
    }
}
