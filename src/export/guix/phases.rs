//! A package's `arguments`: its flags, and the phases that it adds to its build system's.

use super::{
    definition::{BUILD_TOP, Definition, SOURCE_FOLDER},
    scheme::{Code, expression, form, marked, sentence, string},
    substitute,
};
use crate::{
    build_system::PYTHON_FOLDER,
    export::{
        archive::{Archive, folder},
        places::{Places, uses, uses_build_folder},
        shell::Shell,
        text::Text,
        variables::{COMPILER, Variable},
    },
    plan::DependencyKind,
    recipe::{Template, schema::System, template::Part},
};
use anyhow::{Result, ensure};

fn setenv(name: &str, value: impl Into<Code>) -> Code {
    form!["setenv", string(name), value.into()]
}

fn procedure(body: Vec<Code>) -> Code {
    form!["lambda", "_"].with(body)
}

/// Phases that run one after another.
struct Chain {
    last: &'static str,
    clauses: Vec<Code>,
}

impl Chain {
    fn add(&mut self, name: &'static str, body: Vec<Code>) {
        if !body.is_empty() {
            self.clauses.push(form![
                "add-after",
                marked("'", self.last),
                marked("'", name),
                procedure(body)
            ]);
            self.last = name;
        }
    }

    fn replace(&mut self, name: &str, body: Vec<Code>) {
        self.clauses
            .push(form!["replace", marked("'", name), procedure(body)]);
    }
}

impl Definition<'_> {
    pub fn arguments(&self) -> Result<Code> {
        let system = self.package().steps.system;
        if system == System::Bundle {
            return Ok(form![
                "list",
                marked("#:builder ", marked("#~", form!["mkdir", "#$output"]))
            ]);
        }
        let why = self.export.recipe(self.id).packaging.why_no_tests.clone();
        let mut why = why.unwrap_or("There is no test suite to run.".into());
        if !self.package().steps.test.is_empty() {
            why = "The phase run-tests runs them.".into();
        }
        let mut arguments = vec![Code::Noted(Box::new(marked("#:tests? ", "#f")), why)];
        if let Some(build_type) = self.build_system().build_type {
            arguments.push(marked("#:build-type ", string(build_type)));
        }
        let mut flags = self.flags(self.id, true)?;
        if let Some(compiler) = self.compiler_for_cmake() {
            // Without a type, a toolchain file could make the name a path in the build folder.
            let flag = Text::literal("-DCMAKE_CXX_COMPILER:FILEPATH=");
            let compiler = match self.own_compiler(&compiler.to_string()) {
                Some(own) => own,
                None => self.render(compiler, self.id)?,
            };
            flags.insert(0, flag.then(compiler));
        }
        if !flags.is_empty() {
            ensure!(
                system != System::Python,
                diagnostic!("Guix builds without pip, so it takes no flags for pip")
                    .hint("use `env`")
            );
            let flags = form!["list"].with(flags.iter().map(expression));
            arguments.push(marked("#:configure-flags ", marked("#~", flags)));
        }
        let phases = self.phases()?;
        if !phases.is_empty() {
            let phases = form!["modify-phases", "%standard-phases"].with(phases);
            arguments.push(marked("#:phases ", marked("#~", phases)));
        }
        Ok(form!["list"].with(arguments))
    }

    /// The recipe's compiler, if a flag can name it because no script needs the variable.
    fn compiler_for_cmake(&self) -> Option<&Template> {
        let steps = &self.package().steps;
        let has_scripts = [&steps.before, &steps.test, &steps.after]
            .iter()
            .any(|it| !it.is_empty());
        let suits =
            steps.system == System::Cmake && !has_scripts && !steps.env.contains_key(COMPILER);
        steps.compiler.as_ref().filter(|_| suits)
    }

    /// The phases that lay the sources out, up to entering the source folder.
    fn unpacking_phases(&self) -> Chain {
        let mut chain = Chain {
            last: "unpack",
            clauses: Vec::new(),
        };
        let mut others = &self.archives[..];
        if self.unpacks_first() {
            if let Some(from) = self.archives[0].from() {
                chain.add("enter-source", vec![form!["chdir", string(from)]]);
            }
            others = &self.archives[1..];
        } else {
            let make = form!["mkdir", string(SOURCE_FOLDER)];
            let enter = form!["chdir", string(SOURCE_FOLDER)];
            chain.replace("unpack", vec![make, enter]);
        }
        let unpacking = others.iter().flat_map(|archive| self.unpack(archive));
        chain.add("unpack-sources", unpacking.collect());
        if self.names_its_folders() && self.fixed_source_folder().is_none() {
            let link = form!["symlink", form!["getcwd"], expression(&self.source())];
            chain.add("link-source", vec![link]);
        }
        chain
    }

    /// The patches that the origin does not apply, and then the substitutions.
    fn source_edits(&self) -> Result<Vec<Code>> {
        let package = self.package();
        let mut edits = Vec::new();
        if !self.patches_origin() {
            for patch in &package.patches {
                edits.extend(patch.why.as_deref().map(sentence));
                let file = marked("#$", form!["local-file", string(self.patch_path(patch))]);
                let command = ["patch", "--force", "-p1", "-i"].map(string);
                edits.push(form!["invoke"].with(command).with([file]));
            }
        }
        for entry in &package.substitutions {
            edits.extend(entry.why.as_deref().map(sentence));
            let replacement = self.render(&entry.replace, self.id)?;
            edits.push(substitute::code(entry, &replacement)?);
        }
        Ok(edits)
    }

    fn phases(&self) -> Result<Vec<Code>> {
        let steps = &self.package().steps;
        let mut chain = self.unpacking_phases();
        chain.add("adapt-source", self.source_edits()?);
        if let Some(subdir) = folder(&steps.subdir) {
            chain.add("enter-project", vec![form!["chdir", string(subdir)]]);
        }
        chain.add("set-variables", self.variables()?);
        ensure!(
            !(self.builds_out_of_tree() && steps.before.iter().any(uses_build_folder)),
            diagnostic!("`before` names {{build}}, which Guix insists on creating itself, later")
                .hint("use a flag or a substitution")
        );
        chain.add("prepare", self.scripts(&steps.before)?);
        if steps.system == System::Script {
            chain
                .clauses
                .extend(["'bootstrap", "'configure", "'build"].map(|name| form!["delete", name]));
            chain.replace("install", self.scripts(&steps.script)?);
        }
        // A script builds and installs in one phase.
        let is_script = steps.system == System::Script;
        chain.last = if is_script { "install" } else { "build" };
        chain.add("run-tests", self.scripts_in_project(&steps.test)?);
        if !is_script {
            chain.last = "install";
        }
        chain.add("finish", self.scripts_in_project(&steps.after)?);
        chain.last = "patch-shebangs";
        chain.add("check-installation", self.checks()?);
        Ok(chain.clauses)
    }

    /// Scripts that run once the build system may have left the project's folder.
    fn scripts_in_project(&self, scripts: &[Template]) -> Result<Vec<Code>> {
        let body = self.scripts(scripts)?;
        if !self.builds_out_of_tree() || body.is_empty() {
            return Ok(body);
        }
        let project = self.source().under(folder(&self.package().steps.subdir));
        Ok(vec![
            form!["with-directory-excursion", expression(&project)].with(body),
        ])
    }

    /// Whether the build system leaves the source folder for one beside it.
    fn builds_out_of_tree(&self) -> bool {
        self.build_system().builds_out_of_tree
    }

    /// Whether anything refers to the source or the build folder.
    fn names_its_folders(&self) -> bool {
        let package = self.package();
        uses(package, &Part::Source)
            || uses(package, &Part::Build)
            || (self.builds_out_of_tree()
                && !(package.steps.after.is_empty() && package.steps.test.is_empty()))
    }

    fn unpack(&self, archive: &Archive) -> Vec<Code> {
        let origin = self.origins.get(archive);
        let origin = match origin {
            Code::Atom(_) => marked("#$", origin),
            _ => marked("#$", form!["package-source", "this-package"]),
        };
        if !self.origins.is_checkout(archive) {
            let script = archive.unpack(Shell::Plain, "\"$0\"").join("\n");
            return vec![form![
                "invoke",
                string("sh"),
                string("-ec"),
                string(script),
                origin
            ]];
        }
        let into = string(archive.subfolder().unwrap_or("."));
        let from = archive
            .from()
            .map(|from| form!["string-append", origin.clone(), string(format!("/{from}"))]);
        vec![
            form!["copy-recursively", from.unwrap_or(origin), into.clone()],
            form!["invoke", string("chmod"), string("-R"), string("u+w"), into],
        ]
    }

    fn assignments(&self, variables: &[Variable]) -> Result<Vec<Code>> {
        let assignment = |variable: &Variable| {
            let value = expression(&match self.own_compiler(&variable.value.to_string()) {
                Some(own) if variable.name == COMPILER => own,
                _ => self.render(variable.value, variable.of)?,
            });
            if !variable.is_path {
                return Ok(setenv(variable.name, value));
            }
            let entries = form![
                "delete",
                "#f",
                form!["list", value, form!["getenv", string(variable.name)]]
            ];
            Ok(setenv(
                variable.name,
                form!["string-join", entries, string(":")],
            ))
        };
        variables.iter().map(assignment).collect()
    }

    fn variables(&self) -> Result<Vec<Code>> {
        let package = self.package();
        let steps = &package.steps;
        let mut body = Vec::new();
        if steps.scripts().next().is_some() {
            body.extend([
                setenv("PREFIX", "#$output"),
                setenv("JOBS", form!["number->string", form!["parallel-job-count"]]),
                setenv("CC", "#$(cc-for-target)"),
                setenv("CXX", "#$(cxx-for-target)"),
                form!["mkdir-p", "#$output"],
            ]);
            body.extend(self.targets_variable());
        }
        let needed = self.export.setters(self.id, DependencyKind::Build);
        let mut variables = self.export.variables(self.id, needed);
        if self.compiler_for_cmake().is_some() && !self.export.script_reads(self.id, COMPILER) {
            variables.retain(|variable| variable.name != COMPILER);
        }
        body.extend(self.assignments(&variables)?);
        Ok(body)
    }

    fn targets_variable(&self) -> Option<Code> {
        let targets = self.package().gpu_targets.as_ref();
        targets.map(|_| setenv("GPU_TARGETS", expression(&self.targets(false))))
    }

    fn scripts(&self, scripts: &[Template]) -> Result<Vec<Code>> {
        let mut body = Vec::new();
        if !self.builds_out_of_tree() && scripts.iter().any(uses_build_folder) {
            body.push(form!["mkdir-p", expression(&self.build())]);
        }
        for script in scripts {
            body.push(form![
                "invoke",
                string("sh"),
                string("-ec"),
                expression(&self.script(script, self.id)?)
            ]);
        }
        Ok(body)
    }

    fn checks(&self) -> Result<Vec<Code>> {
        let package = self.package();
        let mut body = Vec::new();
        let path = |file: &String| match file
            .strip_prefix(PYTHON_FOLDER)
            .filter(|_| package.steps.system == System::Python)
        {
            Some(rest) => {
                form![
                    "string-append",
                    "(site-packages %build-inputs %outputs)",
                    string(rest)
                ]
            }
            None => string(file),
        };
        // Guix's own packages do not test for their files.
        if !package.checks.files.is_empty() && !self.export.only {
            let files = form!["list"].with(package.checks.files.iter().map(path));
            body.push(form![
                "with-directory-excursion",
                "#$output",
                form!["for-each", "stat", files]
            ]);
        }
        if !package.checks.commands.is_empty() {
            let path = form![
                "string-append",
                "#$output",
                string("/bin:"),
                form!["getenv", string("PATH")]
            ];
            body.extend([
                setenv("PREFIX", "#$output"),
                setenv("PATH", path),
                setenv("HOME", BUILD_TOP),
            ]);
            body.extend(self.targets_variable());
            body.extend(self.assignments(&self.export.exported(self.id))?);
            let commands = self.scripts(&package.checks.commands)?;
            body.push(form!["with-directory-excursion", "#$output"].with(commands));
        }
        Ok(body)
    }
}
