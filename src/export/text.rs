//! Text in which a recipe's words stay apart from the target language's own expressions.

use super::stack::Stack;
use crate::{
    plan::Package,
    recipe::{Template, schema::System, template::Part},
};
use anyhow::{Result, bail, ensure};

#[derive(Clone, PartialEq)]
pub enum Piece {
    /// To be quoted.
    Literal(String),
    /// An expression that gives a path.
    Path(String),
    /// An expression that gives a list, whose separator a shell would act on.
    List(String),
}

#[derive(Clone, Default, PartialEq)]
pub struct Text(Vec<Piece>);

impl Text {
    pub fn literal(text: impl AsRef<str>) -> Self {
        Self::default().and(text)
    }

    pub fn path(code: impl Into<String>) -> Self {
        Self(vec![Piece::Path(code.into())])
    }

    pub fn list(code: impl Into<String>) -> Self {
        Self(vec![Piece::List(code.into())])
    }

    /// This, followed by literal text.
    pub fn and(mut self, text: impl AsRef<str>) -> Self {
        match (self.0.last_mut(), text.as_ref()) {
            (_, "") => {}
            (Some(Piece::Literal(last)), text) => last.push_str(text),
            (_, text) => self.0.push(Piece::Literal(text.into())),
        }
        self
    }

    pub fn then(self, other: Self) -> Self {
        other
            .0
            .into_iter()
            .fold(self, |mut text, piece| match piece {
                Piece::Literal(literal) => text.and(literal),
                code => {
                    text.0.push(code);
                    text
                }
            })
    }

    /// This path's subfolder, if one is given.
    pub fn under(self, folder: Option<&str>) -> Self {
        folder
            .into_iter()
            .fold(self, |text, folder| text.and("/").and(folder))
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.0
    }

    pub fn literals(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Literal(text) => Some(text.as_str()),
            _ => None,
        })
    }

    pub fn map_literals(&self, change: impl Fn(&str) -> String) -> Self {
        let changed = |piece: &Piece| match piece {
            Piece::Literal(text) => Piece::Literal(change(text)),
            code => code.clone(),
        };
        Self(self.0.iter().map(changed).collect())
    }

    /// The pieces one after another, for a language that expands expressions within text.
    pub fn joined(&self, escape: impl Fn(&str) -> String) -> String {
        let text = |piece: &Piece| match piece {
            Piece::Literal(text) => escape(text),
            Piece::Path(code) | Piece::List(code) => code.clone(),
        };
        self.0.iter().map(text).collect()
    }
}

/// What follows `folder` in `path`, if the path starts with that whole folder.
pub fn after_folder<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let goes_on = |c: char| c.is_alphanumeric() || "-_.+".contains(c);
    path.strip_prefix('/')?
        .strip_prefix(folder)
        .filter(|rest| !rest.starts_with(goes_on))
}

/// Where things are during one package's build, in one ecosystem.
pub trait Places {
    fn stack(&self) -> &Stack;
    /// A package's prefix, followed by `rest`.
    fn prefix(&self, of: usize, rest: &str) -> Result<Text>;
    fn source(&self) -> Text;
    fn build(&self) -> Text;
    fn targets(&self, commas: bool) -> Text;

    /// A template from the recipe of the package `of`.
    fn render(&self, template: &Template, of: usize) -> Result<Text> {
        let (mut text, mut parts) = (Text::default(), template.parts().iter().peekable());
        while let Some(part) = parts.next() {
            let mut inside = |package: usize| {
                let rest = match parts.next_if(|next| matches!(next, Part::Text(_))) {
                    Some(Part::Text(rest)) => rest.as_str(),
                    _ => "",
                };
                self.prefix(package, &moved(self.stack(), package, rest))
            };
            text = text.then(match part {
                Part::Text(literal) => Text::literal(literal),
                Part::Prefix => inside(of)?,
                Part::Dep(name) => inside(self.stack().find(name)?)?,
                Part::Source => self.source(),
                Part::Build => self.build(),
                Part::GpuTargets { commas } => self.targets(*commas),
                Part::Toolchain => bail!("`{template}` {NO_TOOLCHAIN}"),
                Part::Version(_) | Part::Option(_) => unreachable!("bound by the planner"),
            });
        }
        Ok(text)
    }

    fn script(&self, script: &Template, of: usize) -> Result<Text> {
        let text = self.render(script, of)?;
        let names_toolchain = |s: &str| s.contains("$TOOLCHAIN") || s.contains("${TOOLCHAIN");
        ensure!(
            !text.literals().any(names_toolchain),
            "a script {NO_TOOLCHAIN}"
        );
        Ok(text)
    }

    /// The arguments of the configure step. CMake gets what rocbuild's own builds give it.
    fn flags(&self, of: usize, pass_targets: bool) -> Result<Vec<Text>> {
        let package = self.stack().package(of);
        let mut flags = Vec::new();
        if package.steps.system == System::Cmake {
            flags.push(Text::literal("-DFETCHCONTENT_FULLY_DISCONNECTED=ON"));
            if pass_targets && package.gpu_targets.is_some() {
                let names = ["-DGPU_TARGETS=", "-DAMDGPU_TARGETS="];
                flags.extend(names.map(|name| Text::literal(name).then(self.targets(false))));
            }
        }
        for flag in &package.steps.flags {
            flags.push(self.render(flag, of)?);
        }
        Ok(flags)
    }
}

const NO_TOOLCHAIN: &str = "names rocbuild's toolchain, which an export does not have\n\
    hint: limit it with `when = \"toolchain == pinned\"`";

/// Where a stand-in has the path `rest` of the package's.
fn moved(stack: &Stack, package: usize, rest: &str) -> String {
    let mut longest_first = stack.package(package).packaging.folders.iter().rev();
    let moved = longest_first.find_map(|(from, to)| {
        let slash = if to.is_empty() { "" } else { "/" };
        Some(format!("{slash}{to}{}", after_folder(rest, from)?))
    });
    moved.unwrap_or_else(|| rest.to_owned())
}

/// Whether any step or substitution of a package holds this placeholder.
pub fn uses(package: &Package, placeholder: &Part) -> bool {
    let steps = &package.steps;
    let lists = [
        &steps.flags,
        &steps.before,
        &steps.script,
        &steps.after,
        &package.checks.commands,
    ];
    let replacements = package.substitutions.iter().map(|entry| &entry.replace);
    let mut all = lists
        .into_iter()
        .flatten()
        .chain(&steps.compiler)
        .chain(steps.env.values())
        .chain(replacements);
    all.any(|template| template.parts().contains(placeholder))
}

pub fn uses_build_folder(script: &Template) -> bool {
    script.parts().contains(&Part::Build)
}

/// Breaks long lines at single spaces, but never before a word that `may_start` refuses.
pub fn wrap(text: &str, width: usize, may_start: impl Fn(&str) -> bool) -> Vec<String> {
    let mut lines = Vec::new();
    for given in text.lines() {
        let mut words = given.trim_end().split(' ');
        let mut line = words.next().unwrap_or_default().to_owned();
        for word in words {
            let is_full = line.chars().count() + 1 + word.chars().count() > width;
            if is_full && !word.is_empty() && may_start(word) {
                lines.push(
                    std::mem::replace(&mut line, word.into())
                        .trim_end()
                        .to_owned(),
                );
            } else {
                line = format!("{line} {word}");
            }
        }
        lines.push(line);
    }
    lines
}

/// A comment of whole lines, each of which starts with `mark`.
pub fn comment(mark: &str, text: &str, width: usize) -> String {
    let lines = wrap(&text.replace('\r', " "), width, |_| true);
    lines
        .iter()
        .map(|line| format!("{mark} {line}").trim_end().to_owned() + "\n")
        .collect()
}

impl From<Piece> for Text {
    fn from(piece: Piece) -> Self {
        Self(vec![piece])
    }
}
