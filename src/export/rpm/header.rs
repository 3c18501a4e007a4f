//! What a spec says about its package: macros, tags and descriptions.

use super::{
    contents,
    spec_file::{BASE_RELEASE, RELEASE, SpecFile, TARGETS, TARGETS_WITH_COMMAS},
    syntax::{WIDTH, comment, ensure_one_line, escape, is_directive, one_line, tag, tags},
};
use crate::{
    export::{archive::Supply, license, patch_files, wrap::wrap},
    text::address::ForgeArchive,
};
use anyhow::{Result, ensure};

/// Device code has no stack guards, control-flow checks or TLS, and Clang rejects their flags there. `%global`
/// expands its body at once, so LTO must be off before the flags are read.
const HOST_ONLY_FLAGS: &str = "# Device code supports neither hardening nor LTO.
%global _lto_cflags %{nil}
%global build_cxxflags %(echo '%{build_cxxflags}' | sed -E 's/-f(stack-protector|stack-clash|cf-protection)/-Xarch_host &/g; s/-mtls-dialect=gnu2//')
";

impl SpecFile<'_> {
    /// The `%global` lines at the top. `body` is searched for the macros that it uses.
    pub fn macro_definitions(&self, body: &str) -> String {
        let mut groups = Vec::from_iter(self.release_macros(body));
        if let Some(base) = &self.export.own_release
            && body.contains(BASE_RELEASE)
        {
            let why = comment("The release of ROCm that this is built on.");
            groups.push(format!("{why}%global base_rocm_version {base}\n"));
        }
        groups.extend(self.target_macros(body));
        if let Some(toolchain) = self.toolchain() {
            groups.push(format!("%global toolchain {toolchain}\n{HOST_ONLY_FLAGS}"));
        }
        let has_machine_code = self.build_system().makes_machine_code;
        if !self.table.debuginfo.unwrap_or(has_machine_code) {
            groups.push("# There is no machine code.\n%global debug_package %{nil}\n".into());
        }
        groups.iter().map(|group| format!("{group}\n")).collect()
    }

    fn release_macros(&self, body: &str) -> Option<String> {
        let is_used = body.contains(RELEASE.version) || body.contains(RELEASE.series);
        let release = self.export.release_of(self.id).filter(|_| is_used)?;
        let series = release.series();
        let rest = match release.as_str().strip_prefix(&format!("{series}.")) {
            Some(patch) => format!(
                "%global rocm_patch {patch}\n%global rocm_version %{{rocm_release}}.%{{rocm_patch}}"
            ),
            None => format!("%global rocm_version {release}"),
        };
        Some(format!("%global rocm_release {series}\n{rest}\n"))
    }

    fn target_macros(&self, body: &str) -> Option<String> {
        let targets = self.package().gpu_targets.as_ref()?;
        let uses_commas = body.contains(TARGETS_WITH_COMMAS);
        let mut text = match self.gpu_list() {
            Some(_) if !uses_commas && !body.contains(TARGETS) => return None,
            // The shell takes the quotes off Fedora's list.
            Some(list) => format!("%global gpu_targets %(echo {list})\n"),
            None => {
                comment("Build for other GPUs with: --define 'gpu_targets gfx90a;gfx942'")
                    + &format!(
                        "%{{!?gpu_targets:%global gpu_targets {}}}\n",
                        targets.joined(";")
                    )
            }
        };
        if uses_commas {
            text += "%global gpu_targets_commas %(echo '%{gpu_targets}' | tr ';' ',')\n";
        }
        Some(text)
    }

    /// The `%toolchain` of a package that is not compiled with GCC.
    pub fn toolchain(&self) -> Option<&'static str> {
        let compiler = self.package().steps.compiler.as_ref()?.to_string();
        if !compiler.contains("hipcc") && !compiler.contains("clang") {
            None
        } else if self.export.only && self.export.compiles_for_gpus(self.id) {
            Some("rocm")
        } else {
            Some("clang")
        }
    }

    /// The recipe's homepage, unless that is a repository which this release of ROCm has left for another of its
    /// owner's.
    fn homepage(&self) -> Option<&str> {
        fn owner(repository: &str) -> Option<&str> {
            repository.rsplit_once('/').map(|(owner, _)| owner)
        }
        let homepage = self.export.recipe(self.id).package.homepage.as_deref()?;
        let archive = match self.archives.first().map(|archive| &archive.supply) {
            Some(Supply::Url(url)) if self.export.is_part_of_rocm(self.id) => ForgeArchive::of(url),
            _ => None,
        };
        let repository = archive.map(|archive| archive.repository);
        Some(
            repository
                .filter(|it| owner(it) == owner(homepage))
                .unwrap_or(homepage),
        )
    }

    /// A source's URL, which starts with the homepage where it can.
    fn source_url(&self, url: &str) -> String {
        match self.homepage().and_then(|start| url.strip_prefix(start)) {
            Some(rest) if rest.starts_with('/') => format!("%{{url}}{}", self.versioned(rest)),
            _ => self.versioned(url),
        }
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
            tag("Name", &self.export.distinct_name(self.id)),
            tag("Version", &self.version_in_tag(self.id)),
            tag("Release", "%autorelease"),
            tag(
                "Summary",
                &one_line("summary", self.export.summary(self.id))?,
            ),
            "\n".into(),
            comment(
                recipe
                    .packaging
                    .license_breakdown
                    .as_deref()
                    .unwrap_or_default(),
            ),
            tag("License", &one_line("licence", license)?),
        ]
        .concat();
        if let Some(homepage) = self.homepage() {
            text += &tag("URL", &one_line("homepage", homepage)?);
        }
        for (number, archive) in self.distinct_archives().iter().enumerate() {
            if let Some(instructions) = archive.instructions() {
                text += &comment(&instructions);
            }
            let name = self.versioned(&archive.name);
            let location = match &archive.supply {
                Supply::Url(url) if url.ends_with(&format!("/{}", archive.name)) => {
                    self.source_url(url)
                }
                Supply::Url(url) => format!("{}#/{name}", self.source_url(url)),
                Supply::Command(_) => name,
            };
            text += &tag(&format!("Source{number}"), &location);
        }
        for (number, patch) in package.patches.iter().enumerate() {
            text += &comment(patch.why.as_deref().unwrap_or_default());
            if patch_files::is_built_in(patch) {
                text += &comment(patch_files::UPSTREAM_STATUS);
            }
            let name = patch_files::qualified_name(package, patch);
            text += &tag(&format!("Patch{number}"), &name);
        }
        let build_requires = self.build_requires();
        for name in &build_requires {
            ensure_one_line(name)?;
        }
        let architectures = match self.export.needs_rocm[self.id] {
            true => {
                comment("AMD supports ROCm on no other architecture.")
                    + &tag("ExclusiveArch", "x86_64")
            }
            false => String::new(),
        };
        let groups = [
            text,
            architectures,
            tags("BuildRequires", build_requires),
            tags("Requires", self.requires())
                + &tags("Recommends", self.recommends())
                + &tags("Conflicts", self.conflicts())
                + &tags("Provides", self.bundled()?),
        ];
        Ok(groups
            .iter()
            .filter(|group| !group.is_empty())
            .map(|group| format!("{group}\n"))
            .collect())
    }

    pub fn descriptions(&self) -> Result<String> {
        let mut text = "%description\n".to_owned();
        for line in description_lines(&self.export.description(self.id))? {
            text += &(escape(&line) + "\n");
        }
        if contents::has_devel(self.export, self.id) {
            text += "\n%package devel\n";
            text += &tag("Summary", "Development files for %{name}");
            text += &tag("Requires", "%{name}%{?_isa} = %{version}-%{release}");
            text += &tags("Requires", self.devel_requires());
            text += &tags("Provides", self.static_name());
            text += "\n%description devel\nThe files for compiling and linking against %{name}.\n";
        }
        if !self.export.packaging[self.id].data_files.is_empty() {
            text += "\n%package data\n";
            text += &tag("Summary", "Data for %{name}");
            text += &tag("BuildArch", "noarch");
            text += &tags("Conflicts", self.conflicts().map(|name| name + "-data"));
            text += "\n%description data\nThe files that %{name} reads while it runs.\n";
        }
        if !self.export.packaging[self.id].test_files.is_empty() {
            text += "\n%package test\n";
            text += &tag("Summary", "Tests for %{name}");
            text += &tag("Requires", "%{name}%{?_isa} = %{version}-%{release}");
            text += "\n%description test\nThe programs that test an installed %{name}.\n";
        }
        Ok(text + "\n")
    }
}

pub fn description_lines(description: &str) -> Result<Vec<String>> {
    let lines = wrap(description, WIDTH, |word| !word.starts_with(['#', '%']));
    for line in &lines {
        // Comments and directives cannot be escaped: rpm looks for them after expanding macros.
        let word = line.split_whitespace().next().unwrap_or_default();
        ensure!(
            !word.starts_with('#') && !is_directive(word),
            diagnostic!(
                "rpm would take the description's line `{line}` for a comment or a directive"
            )
            .hint("start that line with another word")
        );
    }
    Ok(lines)
}
