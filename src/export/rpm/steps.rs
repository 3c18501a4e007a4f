//! A spec's scripts: `%prep`, `%build`, `%install` and `%check`.

use super::{
    build_systems::ensure_supports_prefix,
    spec_file::SpecFile,
    syntax::{comment, escape},
};
use crate::{
    export::{
        archive::Archive,
        export_plan::ExportPlan,
        places::{Places, uses_build_folder},
        shell::{DEFAULT_COMPILERS, Shell},
        substitute,
        text::Text,
        variables::COMPILER,
    },
    plan::{DependencyKind, NodeId},
    recipe::{Template, Version, schema::System},
};
use anyhow::{Result, ensure};
use std::{collections::BTreeSet, path::Path};

const SHELL: Shell = Shell::Rpm;

fn section(name: &str, lines: &[String]) -> String {
    let lines: String = lines
        .iter()
        .map(|line| format!("{}\n", line.trim_end()))
        .collect();
    format!("{name}\n{lines}\n")
}

fn with_flags(command: &str, flags: &[Text]) -> String {
    let mut text = command.to_owned();
    for flag in flags {
        text += &format!(" \\\n    {}", SHELL.word(flag));
    }
    text
}

impl SpecFile<'_> {
    pub fn steps(&self) -> Result<String> {
        let steps = &self.package().steps;
        if steps.system == System::Bundle {
            return Ok(["%prep", "%build", "%install"]
                .map(|name| section(name, &[]))
                .concat());
        }
        let (configure, install) = self.commands()?;
        let mut building = Vec::new();
        // CMake keeps what it needs of the variables in its cache.
        let install_needs_variables = steps.system != System::Cmake || !steps.after.is_empty();
        let mut installing = self.section_start(install_needs_variables)?;
        if steps.system == System::Script {
            // One script both builds and installs, and only %install has a build root.
            installing.extend(self.scripts(
                steps.before.iter().chain(&steps.script).chain(&steps.after),
                true,
            )?);
        } else {
            ensure!(
                !steps
                    .before
                    .iter()
                    .any(|script| script.to_string().contains("DESTDIR")),
                diagnostic!("`before` uses DESTDIR, which rpm empties after the build")
                    .hint("install files in `after`")
            );
            building = [
                self.section_start(true)?,
                self.scripts(&steps.before, false)?,
                configure,
            ]
            .concat();
            installing.extend(install);
            installing.extend(self.scripts(&steps.after, true)?);
        }
        installing.extend(self.removals()?);
        for path in &self.export.packaging[self.id].remove {
            installing.push(format!("rm -rf %{{buildroot}}{path}"));
        }
        installing.extend(self.file_listing());
        let sections = [
            ("%prep", self.prep()?),
            ("%build", building),
            ("%install", installing),
            ("%check", self.check()?),
        ];
        Ok(sections
            .iter()
            .map(|(name, lines)| section(name, lines))
            .collect())
    }

    /// The folder that Fedora does not want and that holds this file.
    fn unwanted_folder(&self, file: &str) -> Option<&'static String> {
        let mut folders = self.export.data().unwanted.iter();
        folders.find(|folder| Path::new(file).starts_with(folder))
    }

    fn removals(&self) -> Result<BTreeSet<String>> {
        let files = self.package().checks.files.iter();
        let folders = files.filter_map(|file| self.unwanted_folder(file));
        folders
            .map(|folder| {
                Ok(format!(
                    "rm -r {}",
                    SHELL.word(&self.staged(&format!("/{folder}"))?)
                ))
            })
            .collect()
    }

    /// A path of the package, in the build root.
    fn staged(&self, rest: &str) -> Result<Text> {
        Staged(self).prefix(self.id, rest)
    }

    fn prep(&self) -> Result<Vec<String>> {
        let package = self.package();
        let is_plain = |folder: &String| SHELL.literal(folder) == *folder;
        let folder = self
            .archives
            .first()
            .and_then(Archive::unpacks_as)
            .filter(is_plain);
        // %autosetup unpacks the first archive, if the folder that it gives is known.
        let rest = if folder.is_some() {
            &self.archives[1..]
        } else {
            &self.archives[..]
        };
        // Patches may touch any source, so they wait for the last.
        let patching = if rest.is_empty() { "-p1" } else { "-N" };
        let mut lines = vec![match folder {
            Some(folder) => format!("%autosetup {patching} -n {}", self.versioned(&folder)),
            None => format!("%autosetup {patching} -c -T"),
        }];
        let distinct = self.distinct_archives();
        for archive in rest {
            let number = distinct
                .iter()
                .take_while(|other| other.name != archive.name)
                .count();
            lines.extend(archive.unpack(SHELL, &format!("%{{SOURCE{number}}}")));
        }
        if !rest.is_empty() && !package.patches.is_empty() {
            lines.push("%autopatch -p1".into());
        }
        for entry in &package.substitutions {
            lines.push(format!(
                "\n{}",
                comment(entry.why.as_deref().unwrap_or_default())
            ));
            lines.extend(substitute::with_sed(
                entry,
                &self.render(&entry.replace, self.id)?,
                SHELL,
                self.export.is_matching(self.id, entry),
            )?);
        }
        Ok(lines)
    }

    /// Each section is a shell of its own, and starts in the source folder.
    fn section_start(&self, with_variables: bool) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        if with_variables {
            lines.extend(self.variables()?);
        }
        if let Some(subdir) = self.subdir() {
            lines.push(format!("cd {}", SHELL.operand(subdir)));
        }
        Ok(lines)
    }

    fn variables(&self) -> Result<Vec<String>> {
        let needed = self.export.setters(self.id, DependencyKind::Build);
        let mut lines = Vec::new();
        for other in &needed {
            let Some(prefix) = self.prefix_outside_usr(*other) else {
                continue;
            };
            let path = SHELL.export("PATH", &prefix.clone().and("/bin"), true);
            if !lines.contains(&path) {
                lines.push(path);
                lines.push(SHELL.export("CMAKE_PREFIX_PATH", &prefix, true));
            }
        }
        for variable in self.export.variables(self.id, needed) {
            let value = match self.own_compiler(&variable.value.to_string()) {
                Some(path) if variable.name == COMPILER => path,
                _ => self.render(variable.value, variable.of)?,
            };
            lines.push(SHELL.export(variable.name, &value, variable.is_path));
        }
        Ok(lines)
    }

    fn prefix_outside_usr(&self, of: NodeId) -> Option<Text> {
        if let Some(external) = &self.export.package(of).external
            && external.prefix != Path::new("/usr")
        {
            return Some(Text::literal(external.prefix.to_string_lossy()));
        }
        self.private_prefix(of).map(Text::path)
    }

    /// The commands that build, and those that install.
    fn commands(&self) -> Result<(Vec<String>, Vec<String>)> {
        let flags = self.flags(self.id, true)?;
        let Some(macros) = self.macros() else {
            return Ok((Vec::new(), Vec::new()));
        };
        if self.table.prefix.is_some() {
            ensure_supports_prefix(self.package().steps.system)?;
        }
        let system = self.build_system();
        let mut building = Vec::new();
        if let Some(script) = system.bootstrap {
            building.push(script.to_owned());
        }
        match &macros.configure {
            Some(configure) => building.push(with_flags(configure, &flags)),
            None => ensure!(
                flags.is_empty(),
                diagnostic!("{} takes no flags for pip", macros.build).hint("use `env`")
            ),
        }
        building.push(macros.build.to_owned());
        let mut installing = vec![macros.install.to_owned()];
        installing.extend(system.cleanup_script("%{buildroot}"));
        Ok((building, installing))
    }

    fn scripts<'t>(
        &self,
        scripts: impl IntoIterator<Item = &'t Template>,
        installs: bool,
    ) -> Result<Vec<String>> {
        let scripts = Vec::from_iter(scripts);
        if scripts.is_empty() {
            return Ok(Vec::new());
        }
        let prefix = SHELL.word(&self.prefix(self.id, "")?);
        let mut lines = vec![
            DEFAULT_COMPILERS.into(),
            format!("export PREFIX={prefix} JOBS=%{{_smp_build_ncpus}}"),
        ];
        lines.extend(self.targets_variable());
        if installs {
            lines.extend([
                "export DESTDIR=%{buildroot}".into(),
                r#"mkdir -p "$DESTDIR$PREFIX""#.into(),
            ]);
        }
        if scripts.iter().any(|script| uses_build_folder(script)) {
            lines.push(format!("mkdir -p {}", SHELL.word(&self.build())));
        }
        for script in scripts {
            lines.push(subshell(&self.script(script, self.id)?));
        }
        Ok(lines)
    }

    fn targets_variable(&self) -> Option<String> {
        let targets = self.package().gpu_targets.as_ref();
        targets.map(|_| SHELL.export("GPU_TARGETS", &self.targets(false), false))
    }

    fn check(&self) -> Result<Vec<String>> {
        let checks = &self.package().checks;
        let mut lines = Vec::new();
        let tests = &self.package().steps.test;
        if !tests.is_empty() {
            lines.extend(self.section_start(true)?);
            lines.extend(self.scripts(tests, false)?);
        } else if let Some(why) = &self.export.recipe(self.id).packaging.why_no_tests {
            lines.push(comment(&format!("Upstream's tests are not run. {why}")));
        }
        // With file lists, rpm itself fails if a listed file is missing.
        if !self.export.packaging[self.id].has_file_lists() {
            for file in checks
                .files
                .iter()
                .filter(|file| self.unwanted_folder(file).is_none())
            {
                lines.push(format!(
                    "test -e {}",
                    SHELL.word(&self.staged(&format!("/{file}"))?)
                ));
            }
        }
        if checks.commands.is_empty() {
            return Ok(lines);
        }
        let staging = Staged(self);
        let installed = self
            .export
            .setters(self.id, DependencyKind::Dev)
            .into_iter()
            .chain([self.id]);
        lines.extend(staging.export_commands(SHELL, &self.export.variables(self.id, installed))?);
        lines.extend(self.targets_variable());
        lines.extend([
            SHELL.export("PREFIX", &self.staged("")?, false),
            SHELL.export("PATH", &self.staged("/bin")?, true),
            SHELL.export("LD_LIBRARY_PATH", &self.staged("/lib")?, true),
            r#"export HOME="$(mktemp -d -p "$PWD")""#.into(),
            r#"cd "$PREFIX""#.into(),
        ]);
        for command in &checks.commands {
            lines.push(subshell(&staging.script(command, self.id)?));
        }
        Ok(lines)
    }
}

/// A script as it was written where rpm allows that, and quoted otherwise.
fn subshell(script: &Text) -> String {
    let text = script.joined(escape);
    let is_risky = |line: &str| line.trim_start().starts_with("%%") || line.contains(r"\%");
    if text.lines().any(is_risky) || text.trim().is_empty() || text.trim_end().ends_with('\\') {
        return SHELL.script(script);
    }
    format!("(\n{}\n)", text.trim_end_matches('\n'))
}

/// The places of `%check`, where the package is still in the build root.
struct Staged<'a>(&'a SpecFile<'a>);

impl Places for Staged<'_> {
    fn export(&self) -> &ExportPlan {
        self.0.export
    }

    fn prefix(&self, of: NodeId, rest: &str) -> Result<Text> {
        let root = if of == self.0.id {
            Text::path("%{buildroot}")
        } else {
            Text::default()
        };
        Ok(root.then(self.0.prefix(of, rest)?))
    }

    fn source(&self) -> Text {
        self.0.source()
    }

    fn build(&self) -> Text {
        self.0.build()
    }

    fn targets(&self, commas: bool) -> Text {
        self.0.targets(commas)
    }

    fn version_code(&self, package: &str, version: &Version) -> Result<Option<String>> {
        self.0.version_code(package, version)
    }
}
