//! What a spec says about its package: macros, tags and descriptions.

use super::{
    contents,
    spec_file::{SpecFile, TARGETS_WITH_COMMAS},
    syntax::{WIDTH, comment, escape, is_directive, one_line, tag, tags},
};
use crate::{
    export::{
        archive::{self, Supply},
        license,
        wrap::wrap,
    },
    plan::DependencyKind,
};
use anyhow::{Result, ensure};

/// Device code has no stack guards or control-flow checks, and Clang rejects them there.
const HOST_ONLY_HARDENING: &str = "%global toolchain clang
# Hardening is for the host's code only.
%global build_cxxflags %(echo '%{build_cxxflags}' | sed -E 's/-f(stack-protector|stack-clash|cf-protection)/-Xarch_host &/g')
%global _lto_cflags %{nil}
";

impl SpecFile<'_> {
    /// The `%global` lines at the top. `body` is searched for the macros that it uses.
    pub fn macro_definitions(&self, body: &str) -> String {
        let package = self.package();
        let mut groups = Vec::new();
        if let Some(targets) = &package.gpu_targets {
            let mut text =
                comment("Build for other GPUs with: --define 'gpu_targets gfx90a;gfx942'");
            text += &format!(
                "%{{!?gpu_targets:%global gpu_targets {}}}\n",
                targets.joined(";")
            );
            if body.contains(TARGETS_WITH_COMMAS) {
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
        let has_machine_code = self.build_system().makes_machine_code;
        if !self.table.debuginfo.unwrap_or(has_machine_code) {
            groups.push("# There is no machine code.\n%global debug_package %{nil}\n".into());
        }
        groups.iter().map(|group| format!("{group}\n")).collect()
    }

    pub fn preamble(&self) -> Result<String> {
        let package = self.package();
        let recipe = self.export.recipe(self.id);
        let license = self
            .table
            .license
            .as_ref()
            .or(recipe.package.license.as_ref());
        let license = license.map_or("", String::as_str);
        license::ids(recipe, license)?;
        let mut text = [
            tag("Name", self.export.name(self.id)),
            tag("Version", &self.version(self.id)),
            tag("Release", "%autorelease"),
            tag(
                "Summary",
                &one_line("summary", self.export.summary(self.id))?,
            ),
            "\n".into(),
            tag("License", &one_line("licence", license)?),
        ]
        .concat();
        if let Some(homepage) = &recipe.package.homepage {
            text += &tag("URL", &one_line("homepage", homepage)?);
        }
        for (number, archive) in self.distinct_archives().iter().enumerate() {
            if let Some(instructions) = archive.instructions() {
                text += &comment(&instructions);
            }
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

    pub fn descriptions(&self) -> Result<String> {
        let lines = wrap(&self.export.description(self.id), WIDTH, |word| {
            !word.starts_with(['#', '%'])
        });
        let mut text = "%description\n".to_owned();
        for line in lines {
            // Comments and directives cannot be escaped: rpm looks for them after expanding macros.
            let word = line.split_whitespace().next().unwrap_or_default();
            ensure!(
                !word.starts_with('#') && !is_directive(word),
                diagnostic!(
                    "rpm would take the description's line `{line}` for a comment or a directive"
                )
                .hint("start that line with another word")
            );
            text += &(escape(&line) + "\n");
        }
        if contents::has_devel(self.package()) {
            let installed = self.export.plan.direct(self.id, DependencyKind::Dev);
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
