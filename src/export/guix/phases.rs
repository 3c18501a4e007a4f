//! A package's `arguments`: its flags, and the phases that it adds to its build system's.

use super::{
    definition::{BUILD_TOP, Definition},
    scheme::{Code, expression, form, marked, string},
    substitute,
};
use crate::{
    build_system::PYTHON_FOLDER,
    export::{
        archive::{Archive, folder},
        export_plan::Variable,
        places::{Places, uses, uses_build_folder},
        shell::Shell,
    },
    plan::{DependencyKind, package::Location},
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
        let why = why.unwrap_or("The recipe names no test suite to run.".into());
        let mut arguments = vec![Code::Comment(why), marked("#:tests? ", "#f")];
        if let Some(build_type) = self.build_system().build_type {
            arguments.push(marked("#:build-type ", string(build_type)));
        }
        let flags = self.flags(self.id, true)?;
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
            let make = form!["mkdir", string("source")];
            let enter = form!["chdir", string("source")];
            chain.replace("unpack", vec![make, enter]);
        }
        let unpacking = others.iter().flat_map(|archive| self.unpack(archive));
        chain.add("unpack-sources", unpacking.collect());
        if self.names_its_folders() {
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
                if let Some(why) = &patch.why {
                    edits.push(Code::Comment(why.clone()));
                }
                let file = marked("#$", form!["local-file", string(self.patch_path(patch))]);
                let command = ["patch", "--force", "-p1", "-i"].map(string);
                edits.push(form!["invoke"].with(command).with([file]));
            }
        }
        for entry in &package.substitutions {
            if let Some(why) = &entry.why {
                edits.push(Code::Comment(why.clone()));
            }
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
        chain.last = "install";
        let mut finishing = self.scripts(&steps.after)?;
        if self.builds_out_of_tree() && !finishing.is_empty() {
            let project = expression(&self.source().under(folder(&steps.subdir)));
            finishing = vec![form!["with-directory-excursion", project].with(finishing)];
        }
        chain.add("finish", finishing);
        chain.last = "patch-shebangs";
        chain.add("check-installation", self.checks()?);
        Ok(chain.clauses)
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
            || (self.builds_out_of_tree() && !package.steps.after.is_empty())
    }

    fn unpack(&self, archive: &Archive) -> Vec<Code> {
        let origin = self.origins.get(archive);
        let origin = match origin {
            Code::Atom(_) => marked("#$", origin),
            _ => marked("#$", form!["package-source", "this-package"]),
        };
        if !matches!(archive.source.location, Location::Commit { .. }) {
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
            let value = expression(&self.render(variable.value, variable.of)?);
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
        if [&steps.before, &steps.script, &steps.after]
            .iter()
            .any(|scripts| !scripts.is_empty())
        {
            body.extend([
                setenv("PREFIX", "#$output"),
                setenv("JOBS", form!["number->string", form!["parallel-job-count"]]),
                setenv("CC", "#$(cc-for-target)"),
                setenv("CXX", "#$(cxx-for-target)"),
                form!["mkdir-p", "#$output"],
            ]);
            body.extend(self.targets_variable());
        }
        let needed = self.export.needs(self.id, DependencyKind::Build);
        body.extend(self.assignments(&self.export.variables(self.id, needed))?);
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
        if !package.checks.files.is_empty() {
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
            body.extend(self.scripts(&package.checks.commands)?);
        }
        Ok(body)
    }
}
