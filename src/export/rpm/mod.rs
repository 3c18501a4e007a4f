//! Spec files in Fedora's idiom, one for each package.

mod contents;
mod places;
mod steps;

use super::{
    Files,
    archive::{self, Archive, Supply},
    stack::Stack,
    text::{self, wrap},
};
use crate::{
    event,
    plan::DependencyKind,
    recipe::{packaging::Rpm, schema::System},
};
use anyhow::{Result, ensure};
use std::collections::BTreeSet;

/// rpmlint's limit for a description's lines.
const WIDTH: usize = 79;

/// Device code has no stack guards or control-flow checks, and Clang rejects them there.
const HOST_ONLY_HARDENING: &str = "%global toolchain clang
# Hardening is for the host's code only.
%global build_cxxflags %(echo '%{build_cxxflags}' | sed -E 's/-f(stack-protector|stack-clash|cf-protection)/-Xarch_host &/g')
%global _lto_cflags %{nil}
";

struct Spec<'a> {
    stack: &'a Stack,
    index: usize,
    table: Rpm,
    archives: Vec<Archive<'a>>,
}

pub fn generate(stack: &Stack) -> Result<Files> {
    let mut files = Files::default();
    stack.for_each_written(|index| {
        let (package, name) = (stack.package(index), stack.name(index));
        let spec = Spec {
            stack,
            index,
            table: table(stack, index),
            archives: Archive::all(package)?,
        };
        files.add(format!("{name}.spec"), spec.text()?)?;
        let line =
            |archive: &Archive| Some(format!("SHA256 ({}) = {}\n", archive.name, archive.sha256?));
        let digests: BTreeSet<_> = spec.archives.iter().filter_map(line).collect();
        if !digests.is_empty() {
            files.add(format!("{name}.sources"), String::from_iter(digests))?;
        }
        spec.archives
            .iter()
            .filter_map(Archive::instructions)
            .for_each(event::note);
        package
            .patches
            .iter()
            .try_for_each(|patch| files.add(archive::file_name(&patch.name), &*patch.text))
    })?;
    Ok(files)
}

fn table(stack: &Stack, index: usize) -> Rpm {
    let recipe = stack.package(index).recipe.as_ref();
    recipe
        .and_then(|recipe| recipe.packaging.rpm.clone())
        .unwrap_or_default()
}

fn escape(text: &str) -> String {
    text.replace('%', "%%")
}

/// rpm expands macros in comments too.
fn comment(words: &str) -> String {
    escape(&text::comment("#", words, WIDTH - 2))
}

fn tag(name: &str, value: &str) -> String {
    format!("{:15} {value}\n", format!("{name}:"))
}

fn tags(name: &str, values: impl IntoIterator<Item = String>) -> String {
    BTreeSet::from_iter(values)
        .iter()
        .map(|value| tag(name, value))
        .collect()
}

fn one_line(what: &str, text: &str) -> Result<String> {
    ensure!(
        !text.contains(['\n', '\r']) && !text.is_empty(),
        "an rpm's {what} must be one line\nhint: put the rest in `description`"
    );
    Ok(escape(text))
}

/// rpm ends a version at the first `-`.
fn version(stack: &Stack, index: usize) -> String {
    stack.package(index).version.as_str().replace('-', "_")
}

impl Spec<'_> {
    fn text(&self) -> Result<String> {
        let body = [self.descriptions()?, self.steps()?, self.contents()?].concat();
        Ok([
            self.macros(&body),
            self.preamble()?,
            body,
            "%changelog\n%autochangelog\n".into(),
        ]
        .concat())
    }

    fn macros(&self, body: &str) -> String {
        let package = self.stack.package(self.index);
        let mut groups = Vec::new();
        if let Some(targets) = &package.gpu_targets {
            let mut text =
                comment("Build for other GPUs with: --define 'gpu_targets gfx90a;gfx942'");
            text += &format!(
                "%{{!?gpu_targets:%global gpu_targets {}}}\n",
                targets.joined(";")
            );
            if body.contains(places::TARGETS_WITH_COMMAS) {
                text += "%global gpu_targets_commas %(echo '%{gpu_targets}' | tr ';' ',')\n";
            }
            groups.push(text);
        }
        let compiler = package
            .steps
            .compiler
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default();
        if compiler.contains("hipcc") || compiler.contains("clang") {
            groups.push(HOST_ONLY_HARDENING.into());
        }
        if !self.table.debuginfo.unwrap_or(!matches!(
            package.steps.system,
            System::Bundle | System::Python
        )) {
            groups.push("# There is no machine code.\n%global debug_package %{nil}\n".into());
        }
        groups.iter().map(|group| format!("{group}\n")).collect()
    }

    fn preamble(&self) -> Result<String> {
        let (stack, index) = (self.stack, self.index);
        let (package, recipe) = (stack.package(index), stack.recipe(index));
        let license = self
            .table
            .license
            .as_ref()
            .or(recipe.package.license.as_ref());
        let license = license.map_or("", String::as_str);
        super::license::ids(recipe, license)?;
        let mut text = [
            tag("Name", stack.name(index)),
            tag("Version", &version(stack, index)),
            tag("Release", "%autorelease"),
            tag("Summary", &one_line("summary", stack.summary(index))?),
            "\n".into(),
            tag("License", &one_line("licence", license)?),
        ]
        .concat();
        if let Some(homepage) = &recipe.package.homepage {
            text += &tag("URL", &one_line("homepage", homepage)?);
        }
        for (number, archive) in self.distinct_archives().iter().enumerate() {
            text += &archive
                .instructions()
                .map(|how| comment(&how))
                .unwrap_or_default();
            let location = match &archive.supply {
                Supply::Url(url) if url.ends_with(&format!("/{}", archive.name)) => escape(url),
                Supply::Url(url) => format!("{}#/{}", escape(url), archive.name),
                Supply::Command(_) => archive.name.clone(),
            };
            text += &tag(&format!("Source{number}"), &location);
        }
        for (number, patch) in package.patches.iter().enumerate() {
            text += &comment(patch.why.as_deref().unwrap_or_default());
            text += &tag(&format!("Patch{number}"), &archive::file_name(&patch.name));
        }
        let groups = [
            text,
            tag("ExclusiveArch", "x86_64"),
            tags("BuildRequires", self.build_requires()),
            tags("Requires", self.requires()),
        ];
        Ok(groups
            .iter()
            .filter(|group| !group.is_empty())
            .map(|group| format!("{group}\n"))
            .collect())
    }

    /// Two folders of one monorepo come from one file.
    fn distinct_archives(&self) -> Vec<&Archive<'_>> {
        let mut seen = BTreeSet::new();
        self.archives
            .iter()
            .filter(|archive| seen.insert(&archive.name))
            .collect()
    }

    /// What to ask for, to use a package or to compile against it.
    fn names(&self, index: usize, to_compile: bool) -> Vec<String> {
        let package = self.stack.package(index);
        let provided = package.packaging.provided.iter();
        if provided.len() > 0 {
            // rpm finds the libraries that a package loads by itself.
            return provided
                .filter(|name| to_compile || !name.ends_with("-devel"))
                .cloned()
                .collect();
        }
        let devel = if to_compile && contents::has_devel(package) {
            "-devel"
        } else {
            ""
        };
        let name = format!("{}{devel}", self.stack.name(index));
        match package.external {
            Some(_) => vec![name],
            None => vec![format!("{name} >= {}", version(self.stack, index))],
        }
    }

    fn build_requires(&self) -> Vec<String> {
        let package = self.stack.package(self.index);
        let tools: &[&str] = match package.steps.system {
            System::Cmake => &["cmake", "gcc-c++", "ninja-build"],
            System::Autotools => &["autoconf", "automake", "gcc-c++", "libtool", "make"],
            System::Meson => &["gcc-c++", "meson"],
            System::Python => &[
                "python3-devel",
                "python3-pip",
                "python3-setuptools",
                "python3-wheel",
            ],
            System::Script => &["gcc-c++", "make"],
            System::Bundle => return Vec::new(),
        };
        let unpackers = self.archives.iter().filter_map(|archive| {
            archive
                .is_zip()
                .then_some("unzip")
                .or(archive.is_deb().then_some("binutils"))
        });
        let own = package
            .packaging
            .build
            .iter()
            .chain(&package.packaging.run)
            .map(String::as_str);
        let needed = self
            .stack
            .needs(self.index, DependencyKind::Build)
            .into_iter();
        let named = tools
            .iter()
            .copied()
            .chain(unpackers)
            .chain(own)
            .map(str::to_owned);
        named
            .chain(needed.flat_map(|other| self.names(other, true)))
            .collect()
    }

    fn requires(&self) -> Vec<String> {
        let package = self.stack.package(self.index);
        let has_devel = contents::has_devel(package);
        let mut names = package.packaging.run.clone();
        for (other, kind) in &self.stack.plan.nodes[self.index].dependencies {
            match kind {
                DependencyKind::Run => {
                    names.extend(self.names(*other, package.steps.system == System::Bundle))
                }
                DependencyKind::Dev if !has_devel => names.extend(self.names(*other, true)),
                _ => {}
            }
        }
        names
    }

    fn descriptions(&self) -> Result<String> {
        let lines = wrap(&self.stack.description(self.index), WIDTH, |word| {
            !word.starts_with(['#', '%'])
        });
        let mut text = "%description\n".to_owned();
        for line in lines {
            // Neither has an escape: rpm looks for both after it has expanded macros.
            let word = line.split_whitespace().next().unwrap_or_default();
            ensure!(
                !word.starts_with('#') && !steps::is_directive(word),
                "rpm would take the description's line `{line}` for a comment or a directive\nhint: start that line with another word"
            );
            text += &(escape(&line) + "\n");
        }
        if contents::has_devel(self.stack.package(self.index)) {
            let installed = self.stack.plan.direct(self.index, DependencyKind::Dev);
            text += "\n%package devel\n";
            text += &tag("Summary", "Development files for %{name}");
            text += &tag("Requires", "%{name}%{?_isa} = %{version}-%{release}");
            text += &tags(
                "Requires",
                installed.flat_map(|other| self.names(other, true)),
            );
            text += "\n%description devel\nThe files for compiling and linking against %{name}.\n";
        }
        Ok(text + "\n")
    }
}
