//! A spec's scripts: `%prep`, `%build`, `%install` and `%check`.

use super::{Spec, comment, escape};
use crate::{
    export::{
        archive::Archive,
        shell::{AUTORECONF, DEFAULT_COMPILERS, Shell},
        substitute,
        text::{Places, Text, uses_build_folder},
    },
    plan::DependencyKind,
    recipe::{Template, schema::System},
};
use anyhow::{Result, ensure};

const SHELL: Shell = Shell::Rpm;

/// The starts of the words that open a section or a condition.
const DIRECTIVES: &str = "%build %changelog %check %clean %conf %description %el %end %file %generate_ \
    %if %include %install %package %patchlist %policy %post %pre %sepolicy %sourcelist %trans %trigger %verify";

pub fn is_directive(word: &str) -> bool {
    DIRECTIVES
        .split_whitespace()
        .any(|start| word.to_lowercase().starts_with(start))
}

fn section(name: &str, lines: &[String]) -> String {
    let lines: String = lines
        .iter()
        .map(|line| format!("{}\n", line.trim_end()))
        .collect();
    format!("{name}\n{lines}\n")
}

fn with_flags(command: &str, flags: &[Text]) -> String {
    flags.iter().fold(command.to_owned(), |all, flag| {
        format!("{all} \\\n    {}", SHELL.word(flag))
    })
}

impl Spec<'_> {
    pub(super) fn steps(&self) -> Result<String> {
        let steps = &self.stack.package(self.index).steps;
        if steps.system == System::Bundle {
            return Ok(["%prep", "%build", "%install"]
                .map(|name| section(name, &[]))
                .concat());
        }
        let (configure, install) = self.commands()?;
        let (mut building, mut installing) = (
            Vec::new(),
            self.setting(steps.system != System::Cmake || !steps.after.is_empty())?,
        );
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
                "`before` uses DESTDIR, which rpm empties after the build\nhint: install files in `after`"
            );
            building = [
                self.setting(true)?,
                self.scripts(&steps.before, false)?,
                configure,
            ]
            .concat();
            installing.extend([install, self.scripts(&steps.after, true)?].concat());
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

    fn prep(&self) -> Result<Vec<String>> {
        let package = self.stack.package(self.index);
        let is_plain = |folder: &String| SHELL.literal(folder) == *folder;
        let folder = self
            .archives
            .first()
            .and_then(Archive::unpacks_as)
            .filter(is_plain);
        let rest = &self.archives[usize::from(folder.is_some())..];
        // Patches may touch any source, so they wait for the last.
        let patching = if rest.is_empty() { "-p1" } else { "-N" };
        let mut lines = vec![match folder {
            Some(folder) => format!("%autosetup {patching} -n {folder}"),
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
                &self.render(&entry.replace, self.index)?,
                SHELL,
            )?);
        }
        Ok(lines)
    }

    /// Each section is a shell of its own, and starts in the source folder.
    fn setting(&self, with_variables: bool) -> Result<Vec<String>> {
        let variables = if with_variables {
            self.variables()?
        } else {
            Vec::new()
        };
        let enter = self
            .subdir()
            .map(|subdir| format!("cd {}", SHELL.operand(subdir)));
        Ok(variables.into_iter().chain(enter).collect())
    }

    fn variables(&self) -> Result<Vec<String>> {
        let needed = self.stack.needs(self.index, DependencyKind::Build);
        let mut lines = Vec::new();
        for other in &needed {
            let external = self.stack.package(*other).external.as_ref();
            let outside =
                external.filter(|external| external.prefix != std::path::Path::new("/usr"));
            let outside = outside.map(|external| Text::literal(external.prefix.to_string_lossy()));
            if let Some(prefix) = outside.or(self.private_prefix(*other).map(Text::path)) {
                let pair = [
                    SHELL.export("PATH", &prefix.clone().and("/bin"), true),
                    SHELL.export("CMAKE_PREFIX_PATH", &prefix, true),
                ];
                if !lines.contains(&pair[0]) {
                    lines.extend(pair);
                }
            }
        }
        lines.extend(SHELL.exports(self, &self.stack.variables(self.index, needed))?);
        Ok(lines)
    }

    /// The commands that build, and those that install.
    fn commands(&self) -> Result<(Vec<String>, Vec<String>)> {
        let flags = self.flags(self.index, true)?;
        let private = self.private_prefix(self.index);
        let lines = |all: &[&str]| all.iter().map(|line| line.to_string()).collect::<Vec<_>>();
        Ok(match self.stack.package(self.index).steps.system {
            System::Cmake => {
                let folders = match private {
                    Some(prefix) => {
                        format!("-DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_INSTALL_PREFIX={prefix}")
                    }
                    None => "-DCMAKE_INSTALL_LIBDIR=%{_lib}".into(),
                };
                let cmake =
                    format!("%cmake -G Ninja \\\n    -DCMAKE_BUILD_TYPE=Release \\\n    {folders}");
                (
                    lines(&[&with_flags(&cmake, &flags), "%cmake_build"]),
                    lines(&["%cmake_install"]),
                )
            }
            System::Autotools => {
                let configure = match private {
                    Some(prefix) => format!("./configure --prefix={prefix} --libdir={prefix}/lib"),
                    None => "%configure".into(),
                };
                let install = ["%make_install", "find %{buildroot} -name '*.la' -delete"];
                (
                    lines(&[AUTORECONF, &with_flags(&configure, &flags), "%make_build"]),
                    lines(&install),
                )
            }
            System::Meson => {
                self.refuse_private_prefix()?;
                (
                    lines(&[&with_flags("%meson", &flags), "%meson_build"]),
                    lines(&["%meson_install"]),
                )
            }
            System::Python => {
                self.refuse_private_prefix()?;
                ensure!(
                    flags.is_empty(),
                    "%pyproject_wheel takes no flags for pip\nhint: use `env`"
                );
                (lines(&["%pyproject_wheel"]), lines(&["%pyproject_install"]))
            }
            System::Script | System::Bundle => Default::default(),
        })
    }

    fn refuse_private_prefix(&self) -> Result<()> {
        ensure!(
            self.table.prefix.is_none(),
            "Fedora's macros for this build system install into /usr only\nhint: remove `prefix` from [packaging.rpm]"
        );
        Ok(())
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
        let prefix = SHELL.word(&self.prefix(self.index, "")?);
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
            lines.push(subshell(&self.script(script, self.index)?));
        }
        Ok(lines)
    }

    fn targets_variable(&self) -> Option<String> {
        let targets = self.stack.package(self.index).gpu_targets.as_ref();
        targets.map(|_| SHELL.export("GPU_TARGETS", &self.targets(false), false))
    }

    fn check(&self) -> Result<Vec<String>> {
        let checks = &self.stack.package(self.index).checks;
        let staged = |rest: &str| {
            anyhow::Ok(Text::path("%{buildroot}").then(self.prefix(self.index, rest)?))
        };
        let why = self
            .stack
            .recipe(self.index)
            .packaging
            .why_no_tests
            .as_ref();
        let mut lines =
            Vec::from_iter(why.map(|why| comment(&format!("Upstream's tests are not run. {why}"))));
        for file in &checks.files {
            lines.push(format!(
                "test -e {}",
                SHELL.word(&staged(&format!("/{file}"))?)
            ));
        }
        if checks.commands.is_empty() {
            return Ok(lines);
        }
        let staging = Staged(self);
        let installed = self
            .stack
            .needs(self.index, DependencyKind::Dev)
            .into_iter()
            .chain([self.index]);
        lines.extend(SHELL.exports(&staging, &self.stack.variables(self.index, installed))?);
        lines.extend(self.targets_variable());
        lines.extend([
            SHELL.export("PREFIX", &staged("")?, false),
            SHELL.export("PATH", &staged("/bin")?, true),
            SHELL.export("LD_LIBRARY_PATH", &staged("/lib")?, true),
            r#"export HOME="$(mktemp -d -p "$PWD")""#.into(),
        ]);
        for command in &checks.commands {
            lines.push(subshell(&staging.script(command, self.index)?));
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
struct Staged<'a>(&'a Spec<'a>);

impl Places for Staged<'_> {
    fn stack(&self) -> &crate::export::stack::Stack {
        self.0.stack
    }

    fn prefix(&self, of: usize, rest: &str) -> Result<Text> {
        let root = if of == self.0.index {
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
}
