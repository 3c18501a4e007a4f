//! A package's `arguments`: its flags, and the phases that it adds to its build system's.

use super::{
    Definition,
    scheme::{Code, form, marked, string},
    substitute,
};
use crate::{
    builder::PYTHON_FOLDER,
    export::{
        archive::{Archive, folder},
        shell::Shell,
        stack::{Stack, Variable},
        text::{Piece, Places, Text, uses, uses_build_folder},
    },
    plan::{DependencyKind, package::Location},
    recipe::{Template, schema::System, template::Part},
};
use anyhow::{Result, ensure};

/// Flags are computed before anything is unpacked, so they reach the source through this link.
const SOURCE_LINK: &str = "/source-folder";
const BUILD_TOP: &str = "(getenv \"NIX_BUILD_TOP\")";

pub fn expression(text: &Text) -> Code {
    let term = |piece: &Piece| match piece {
        Piece::Literal(text) => string(text),
        Piece::Path(code) | Piece::List(code) => code.as_str().into(),
    };
    match text.pieces() {
        [] => string(""),
        [only] => term(only),
        several => form!["string-append"].with(several.iter().map(term)),
    }
}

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
    pub(super) fn arguments(&self) -> Result<Code> {
        let system = self.package().steps.system;
        if system == System::Bundle {
            return Ok(form![
                "list",
                marked("#:builder ", marked("#~", form!["mkdir", "#$output"]))
            ]);
        }
        let why = self.stack.recipe(self.index).packaging.why_no_tests.clone();
        let why = why.unwrap_or("The recipe names no test suite to run.".into());
        let mut arguments = vec![Code::Comment(why), marked("#:tests? ", "#f")];
        match system {
            System::Cmake => arguments.push(marked("#:build-type ", string("Release"))),
            System::Meson => arguments.push(marked("#:build-type ", string("release"))),
            _ => {}
        }
        let flags = self.flags(self.index, true)?;
        if !flags.is_empty() {
            ensure!(
                system != System::Python,
                "Guix builds without pip, so it takes no flags for pip\nhint: use `env`"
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

    /// Whether the standard phase can unpack the first source.
    pub(super) fn unpacks_first(&self) -> bool {
        self.archives
            .first()
            .is_some_and(|first| first.subfolder().is_none() && !first.is_deb())
    }

    fn phases(&self) -> Result<Vec<Code>> {
        let package = self.package();
        let (steps, mut chain) = (
            &package.steps,
            Chain {
                last: "unpack",
                clauses: Vec::new(),
            },
        );
        if self.unpacks_first() {
            chain.add(
                "enter-source",
                Vec::from_iter(
                    self.archives[0]
                        .from()
                        .map(|from| form!["chdir", string(from)]),
                ),
            );
        } else {
            chain.replace(
                "unpack",
                vec![
                    form!["mkdir", string("source")],
                    form!["chdir", string("source")],
                ],
            );
        }
        let others = &self.archives[usize::from(self.unpacks_first())..];
        chain.add(
            "unpack-sources",
            others
                .iter()
                .flat_map(|archive| self.unpack(archive))
                .collect(),
        );
        if self.names_its_folders() {
            chain.add(
                "link-source",
                vec![form![
                    "symlink",
                    form!["getcwd"],
                    expression(&self.source())
                ]],
            );
        }
        let mut edits = Vec::new();
        for patch in package.patches.iter().filter(|_| !self.patches_origin()) {
            let file = marked("#$", form!["local-file", string(self.patch_path(patch))]);
            edits.extend(patch.why.clone().map(Code::Comment));
            edits.push(
                form!["invoke"]
                    .with(["patch", "--force", "-p1", "-i"].map(string))
                    .with([file]),
            );
        }
        for entry in &package.substitutions {
            edits.extend(entry.why.clone().map(Code::Comment));
            edits.push(substitute::code(
                entry,
                &self.render(&entry.replace, self.index)?,
            )?);
        }
        chain.add("adapt-source", edits);
        chain.add(
            "enter-project",
            Vec::from_iter(folder(&steps.subdir).map(|subdir| form!["chdir", string(subdir)])),
        );
        chain.add("set-variables", self.variables()?);
        ensure!(
            !(self.builds_apart() && steps.before.iter().any(uses_build_folder)),
            "`before` names {{build}}, which Guix insists on creating itself, later\nhint: use a flag or a substitution"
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
        if self.builds_apart() && !finishing.is_empty() {
            let project = expression(&self.source().under(folder(&steps.subdir)));
            finishing = vec![form!["with-directory-excursion", project].with(finishing)];
        }
        chain.add("finish", finishing);
        chain.last = "patch-shebangs";
        chain.add("check-installation", self.checks()?);
        Ok(chain.clauses)
    }

    /// Whether the build system leaves the source folder for one beside it.
    fn builds_apart(&self) -> bool {
        matches!(self.package().steps.system, System::Cmake | System::Meson)
    }

    fn names_its_folders(&self) -> bool {
        let package = self.package();
        uses(package, &Part::Source)
            || uses(package, &Part::Build)
            || (self.builds_apart() && !package.steps.after.is_empty())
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
        let (steps, mut body) = (&package.steps, Vec::new());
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
        let needed = self.stack.needs(self.index, DependencyKind::Build);
        body.extend(self.assignments(&self.stack.variables(self.index, needed))?);
        Ok(body)
    }

    fn targets_variable(&self) -> Option<Code> {
        let targets = self.package().gpu_targets.as_ref();
        targets.map(|_| setenv("GPU_TARGETS", expression(&self.targets(false))))
    }

    fn scripts(&self, scripts: &[Template]) -> Result<Vec<Code>> {
        let mut body = Vec::new();
        if !self.builds_apart() && scripts.iter().any(uses_build_folder) {
            body.push(form!["mkdir-p", expression(&self.build())]);
        }
        for script in scripts {
            body.push(form![
                "invoke",
                string("sh"),
                string("-ec"),
                expression(&self.script(script, self.index)?)
            ]);
        }
        Ok(body)
    }

    fn checks(&self) -> Result<Vec<Code>> {
        let (package, mut body) = (self.package(), Vec::new());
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
            body.extend(self.assignments(&self.stack.exported(self.index))?);
            body.extend(self.scripts(&package.checks.commands)?);
        }
        Ok(body)
    }
}

impl Places for Definition<'_> {
    fn stack(&self) -> &Stack {
        self.stack
    }

    /// A definition of this module is looked up among the inputs, so that a variant may replace it.
    fn prefix(&self, of: usize, rest: &str) -> Result<Text> {
        if of == self.index {
            return Ok(Text::path("#$output").and(rest));
        }
        let input = self.inputs_for(of)?.remove(0);
        let [native, plain, propagated] = self.inputs()?;
        let name = &input.variable;
        let code = match (&input.module, &input.output) {
            (None, _) if native.contains(&input) => {
                format!("#$(this-package-native-input \"{name}\")")
            }
            (None, _) if plain.contains(&input) || propagated.contains(&input) => {
                format!("#$(this-package-input \"{name}\")")
            }
            (_, Some(output)) => format!("#${name}:{output}"),
            (_, None) => format!("#${name}"),
        };
        Ok(Text::path(code).and(rest))
    }

    fn source(&self) -> Text {
        Text::path(BUILD_TOP).and(SOURCE_LINK)
    }

    fn build(&self) -> Text {
        self.source()
            .under(folder(&self.package().steps.subdir))
            .and("/../build")
    }

    fn targets(&self, commas: bool) -> Text {
        Text::list(format!(
            "#$(gpu-targets this-package \"{}\")",
            if commas { "," } else { ";" }
        ))
    }
}
