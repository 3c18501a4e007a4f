//! One Guix module with a package and all that Guix lacks for it.

mod names;
mod origins;
mod phases;
mod scheme;
mod substitute;

use super::{
    Files, Job,
    archive::{self, Archive},
    stack::Stack,
};
use crate::{
    plan::{DependencyKind, Package, package::Patch},
    recipe::schema::System,
};
use anyhow::{Result, ensure};
use names::Input;
use origins::Origins;
use scheme::{Code, form, marked, string};
use std::collections::{BTreeMap, BTreeSet};

/// The first part of the module's name, and so its folder.
const CHANNEL: &str = "rocbuild";

/// Words that a package's definition uses, which a variable of the same name would hide.
const RESERVED: &str =
    "arguments description inputs license list name origin package properties source version";

struct Definition<'a> {
    stack: &'a Stack,
    index: usize,
    origins: &'a Origins,
    archives: Vec<Archive<'a>>,
}

pub fn generate(job: &Job, stack: &Stack) -> Result<Files> {
    let (mut origins, mut written, mut files) = (Origins::default(), Vec::new(), Files::default());
    stack.for_each_written(|index| {
        written.push(index);
        // An heir has its parent's sources.
        if stack.parent.is_some() && index == stack.root {
            Ok(())
        } else {
            origins.add(job, stack, index)
        }
    })?;
    let (mut fields, mut imports) = (BTreeMap::new(), Imports::default());
    stack.for_each_written(|index| {
        let package = stack.package(index);
        let definition = Definition {
            stack,
            index,
            origins: &origins,
            archives: Archive::all(package)?,
        };
        fields.insert(index, definition.fields(&mut imports)?);
        let mut patches = package.patches.iter();
        patches.try_for_each(|patch| {
            files.add(
                format!("{CHANNEL}/{}", definition.patch_path(patch)),
                &*with_reason(patch),
            )
        })
    })?;

    // A definition needs only its parent to come before it; its inputs are looked up later.
    written.sort_by_key(|index| *index == stack.root);
    let module = variable(stack, stack.root).replace('.', "-");
    let mut forms =
        vec![imports.header(&module, written.iter().map(|index| variable(stack, *index)))?];
    if written
        .iter()
        .any(|index| stack.package(*index).gpu_targets.is_some())
    {
        let targets = form![
            "assq-ref",
            form!["package-properties", "package"],
            "'amd-gpu-targets"
        ];
        forms.push(form![
            "define",
            form!["gpu-targets", "package", "separator"],
            form!["string-join", targets, "separator"]
        ]);
    }
    forms.extend(origins.definitions());
    for index in written {
        let package = match stack.parent.filter(|_| index == stack.root) {
            Some(parent) => {
                let own = fields[&index]
                    .iter()
                    .filter(|field| !fields[&parent].contains(field));
                form!["package/inherit", Code::Atom(variable(stack, parent))]
                    .with(own.map(Field::code))
            }
            None => form!["package"].with(
                fields[&index]
                    .iter()
                    .filter(|field| !field.is_default())
                    .map(Field::code),
            ),
        };
        forms.push(form![
            "define-public",
            Code::Atom(variable(stack, index)),
            package
        ]);
    }
    let text: Vec<_> = forms.iter().map(|code| code.render(0) + "\n").collect();
    files.add(format!("{CHANNEL}/{module}.scm"), text.join("\n"))?;
    Ok(files)
}

/// Guix's names are in lower case, with hyphens.
fn variable(stack: &Stack, index: usize) -> String {
    stack.name(index).to_lowercase().replace('_', "-")
}

#[derive(PartialEq)]
struct Field(&'static str, Code);

impl Field {
    fn is_default(&self) -> bool {
        self.1 == form!["list"]
    }

    fn code(&self) -> Code {
        form![
            self.0,
            if self.is_default() {
                "'()".into()
            } else {
                self.1.clone()
            }
        ]
    }
}

#[derive(Default)]
struct Imports {
    build_systems: BTreeSet<&'static str>,
    packages: BTreeMap<String, BTreeSet<String>>,
}

impl Imports {
    /// Imports name each variable, since `(gnu packages rocm)` has some that this module defines.
    fn header(&self, module: &str, defined: impl Iterator<Item = String>) -> Result<Code> {
        let mut taken: BTreeSet<_> = RESERVED.split(' ').map(str::to_owned).collect();
        taken.extend(self.packages.values().flatten().cloned());
        for name in defined {
            ensure!(
                name.contains(|c: char| c.is_ascii_alphabetic()) && taken.insert(name.clone()),
                "the Guix module cannot define a package called {name}\nhint: set another `name` in its [packaging.guix]"
            );
        }
        let mut modules = vec!["((guix licenses) #:prefix license:)".into()];
        modules.extend(
            self.build_systems
                .iter()
                .map(|name| form!["guix", "build-system", *name]),
        );
        modules.extend(
            ["download", "gexp", "git-download", "packages", "utils"]
                .map(|name| form!["guix", name]),
        );
        modules.push("((gnu packages) #:select (search-patches))".into());
        for (module, variables) in &self.packages {
            let variables = form![].with(variables.iter().map(|name| name.as_str().into()));
            modules.push(form![
                form!["gnu", "packages", module.as_str()],
                marked("#:select ", variables)
            ]);
        }
        let uses = modules
            .into_iter()
            .map(|module| marked("#:use-module ", module));
        Ok(form!["define-module", form![CHANNEL, module]].with(uses))
    }
}

fn texinfo(text: &str) -> String {
    text.replace('@', "@@")
        .replace('{', "@{")
        .replace('}', "@}")
}

impl Definition<'_> {
    fn package(&self) -> &Package {
        self.stack.package(self.index)
    }

    /// Relative to the module's folder. Guix wants the name to start with the package's.
    fn patch_path(&self, patch: &Patch) -> String {
        let (name, package) = (
            archive::file_name(&patch.name),
            variable(self.stack, self.index),
        );
        if name.starts_with(&package) {
            format!("patches/{name}")
        } else {
            format!("patches/{package}-{name}")
        }
    }

    fn fields(&self, imports: &mut Imports) -> Result<Vec<Field>> {
        let (stack, package, recipe) = (self.stack, self.package(), self.stack.recipe(self.index));
        let system = match package.steps.system {
            System::Cmake => "cmake",
            System::Autotools | System::Script => "gnu",
            System::Meson => "meson",
            System::Python => "pyproject",
            System::Bundle => "trivial",
        };
        imports.build_systems.insert(system);
        let mut fields = vec![
            Field("name", string(variable(stack, self.index))),
            Field("version", string(package.version.as_str())),
            Field("source", self.source_field()),
            Field("build-system", Code::Atom(format!("{system}-build-system"))),
            Field("arguments", self.arguments()?),
        ];
        for (name, inputs) in ["native-inputs", "inputs", "propagated-inputs"]
            .into_iter()
            .zip(self.inputs()?)
        {
            for Input {
                variable, module, ..
            } in &inputs
            {
                if let Some(module) = module {
                    imports
                        .packages
                        .entry(module.clone())
                        .or_default()
                        .insert(variable.clone());
                }
            }
            fields.push(Field(
                name,
                form!["list"].with(inputs.iter().map(Input::code)),
            ));
        }
        let targets = package.gpu_targets.as_ref().map(|targets| {
            let targets = form![].with(targets.iter().map(|target| string(target.to_string())));
            marked("'", form![form!["amd-gpu-targets", ".", targets]])
        });
        let sentences = regex::Regex::new(r"([.!?]) ([A-Z])").expect("valid");
        let description = texinfo(&sentences.replace_all(&stack.description(self.index), "$1  $2"));
        fields.extend([
            Field(
                "supported-systems",
                marked("'", form![string("x86_64-linux")]),
            ),
            Field("properties", targets.unwrap_or(form!["list"])),
            Field(
                "home-page",
                recipe.package.homepage.as_ref().map_or("#f".into(), string),
            ),
            Field("synopsis", string(texinfo(stack.summary(self.index)))),
            Field("description", string(description)),
            Field("license", names::licenses(recipe)?),
        ]);
        Ok(fields)
    }

    /// Whether the paths in patches are those of the first origin, and of no other.
    fn patches_origin(&self) -> bool {
        matches!(&self.archives[..], [only] if only.from().is_none() && self.unpacks_first())
    }

    fn source_field(&self) -> Code {
        let Some(first) = self.archives.first() else {
            return "#f".into();
        };
        let (origin, patches) = (self.origins.get(first), &self.package().patches);
        if patches.is_empty() || !self.patches_origin() {
            return origin;
        }
        let mut list = form!["search-patches"];
        for patch in patches {
            let path = string(format!("{CHANNEL}/{}", self.patch_path(patch)));
            list = list.with(patch.why.clone().map(Code::Comment)).with([path]);
        }
        let origin = if matches!(origin, Code::Atom(_)) {
            form!["origin", form!["inherit", origin]]
        } else {
            origin
        };
        origin.with([form!["patches", list]])
    }

    /// What stands for a dependency among the inputs.
    fn inputs_for(&self, index: usize) -> Result<Vec<Input>> {
        match &self.stack.package(index).packaging.provided[..] {
            [] => Ok(vec![Input {
                variable: variable(self.stack, index),
                output: None,
                module: None,
            }]),
            provided => provided.iter().map(|entry| Input::shipped(entry)).collect(),
        }
    }

    /// The native, the plain and the propagated inputs.
    fn inputs(&self) -> Result<[BTreeSet<Input>; 3]> {
        let (stack, package) = (self.stack, self.package());
        let system = package.steps.system;
        let mut tools = match system {
            System::Autotools => {
                vec![
                    "autotools autoconf",
                    "autotools automake",
                    "autotools libtool",
                ]
            }
            System::Python => vec![
                "python-build python-setuptools",
                "python-build python-wheel",
            ],
            _ => Vec::new(),
        };
        tools.extend(
            self.archives
                .iter()
                .any(Archive::is_zip)
                .then_some("compression unzip"),
        );
        tools.extend(package.packaging.build.iter().map(String::as_str));
        let mut native: BTreeSet<_> = tools
            .into_iter()
            .map(Input::shipped)
            .collect::<Result<_>>()?;
        let mut plain: BTreeSet<_> = package
            .packaging
            .run
            .iter()
            .map(|entry| Input::shipped(entry))
            .collect::<Result<_>>()?;
        let mut propagated = BTreeSet::new();
        let installed = stack.needs(self.index, DependencyKind::Dev);
        for other in stack.needs(self.index, DependencyKind::Build) {
            let is_dev = stack.plan.nodes[self.index]
                .dependencies
                .contains(&(other, DependencyKind::Dev));
            let list = match (is_dev, installed.contains(&other)) {
                (true, _) => &mut propagated,
                (_, true) => &mut plain,
                _ => &mut native,
            };
            list.extend(self.inputs_for(other)?);
        }
        // These have no run paths through which to find the others.
        if matches!(system, System::Bundle | System::Python) {
            propagated.append(&mut plain);
        }
        Ok([
            &(&native - &plain) - &propagated,
            &plain - &propagated,
            propagated,
        ])
    }
}

/// Guix wants every patch to start with a comment.
fn with_reason(patch: &Patch) -> Vec<u8> {
    let is_bare = patch.text.starts_with(b"--- ") || patch.text.starts_with(b"diff --git ");
    // On one line, so that none of it can pass for a hunk.
    let comment = |why: &String| format!("Reason: {}\n\n", why.replace('\n', " "));
    let start = patch
        .why
        .as_ref()
        .filter(|_| is_bare)
        .map(comment)
        .unwrap_or_default();
    [start.as_bytes(), &patch.text].concat()
}
