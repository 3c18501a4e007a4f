//! A substitution, taken apart for a dialect, and as shell commands that fail if nothing matches.

use super::{
    dialect::{self, Dialect},
    shell::Shell,
    text::{Piece, Text},
};
use crate::{
    diagnostic::Diagnostic,
    plan::package::{Pattern, Substitution},
};
use anyhow::{Result, ensure};

/// A part of a replacement.
pub enum Insert {
    Text(Text),
    Group(u32),
}

pub struct Edit {
    pub pattern: String,
    pub replacement: Vec<Insert>,
    /// Whether the text to find holds a newline.
    pub spans_lines: bool,
}

/// The files that one entry of `files` names.
enum Selection<'a> {
    Name(&'a str),
    /// A regex for paths that start with `./`.
    Matching(String),
}

fn selections(entry: &Substitution) -> Result<Vec<Selection<'_>>> {
    let mut selections = Vec::new();
    for (at, glob) in entry.files.iter().enumerate() {
        if glob.contains(['*', '?', '[', '{', '\\']) {
            selections.push(Selection::Matching(dialect::glob(glob)?));
        } else if !entry.files[..at].contains(glob) {
            selections.push(Selection::Name(glob.trim_start_matches("./")));
        }
    }
    Ok(selections)
}

/// The files of a substitution, unless a glob is among them.
pub fn names(entry: &Substitution) -> Result<Option<Vec<&str>>> {
    let name = |selection| match selection {
        Selection::Name(name) => Some(name),
        Selection::Matching(_) => None,
    };
    Ok(selections(entry)?.into_iter().map(name).collect())
}

/// A regex for all the files of a substitution, so that none is edited twice.
pub fn union(entry: &Substitution) -> Result<String> {
    let each: Result<Vec<_>> = entry.files.iter().map(|glob| dialect::glob(glob)).collect();
    Ok(each?.join("|"))
}

impl Edit {
    pub fn new(entry: &Substitution, replacement: &Text, dialect: Dialect) -> Result<Self> {
        match &entry.pattern {
            Pattern::Literal(text) => Ok(Self {
                pattern: dialect::escape(text, dialect),
                replacement: vec![Insert::Text(replacement.clone())],
                spans_lines: text.contains('\n'),
            }),
            Pattern::Regex(regex) => Self::of_regex(regex, replacement, dialect).map_err(|error| {
                let mut problem = Diagnostic::of(&error);
                problem.message = format!("this regex cannot be exported: {}", problem.message);
                entry.place.error("regex", problem)
            }),
        }
    }

    fn of_regex(regex: &str, replacement: &Text, dialect: Dialect) -> Result<Self> {
        let given = split_at_groups(replacement);
        let uses_groups = given
            .iter()
            .any(|insert| matches!(insert, Insert::Group(_)));
        let translation = dialect::translate(regex, dialect, uses_groups)?;
        let mut inserts = Vec::new();
        for insert in given {
            match insert {
                Insert::Text(_) => inserts.push(insert),
                Insert::Group(group) => {
                    // A group that is repeated zero times is not in the translation.
                    if let Some(renumbered) = translation.groups.get(&group) {
                        inserts.push(Insert::Group(*renumbered));
                    }
                }
            }
        }
        if let Some(group) = translation.line_end {
            inserts.push(Insert::Group(group));
        }
        ensure!(
            dialect != Dialect::Sed || !inserts.iter().any(|i| matches!(i, Insert::Group(10..))),
            diagnostic!("sed counts every pair of parentheses, and only to 9")
                .hint("use fewer groups")
        );
        Ok(Self {
            pattern: translation.pattern,
            replacement: inserts,
            spans_lines: false,
        })
    }

    fn replacement(&self, escape: impl Fn(&str) -> String, group: impl Fn(u32) -> String) -> Text {
        let mut all = Text::default();
        for insert in &self.replacement {
            all = match insert {
                Insert::Text(text) => all.then(text.map_literals(&escape)),
                Insert::Group(number) => all.and(group(*number)),
            };
        }
        all
    }
}

fn split_at_groups(replacement: &Text) -> Vec<Insert> {
    let mut inserts = Vec::new();
    let mut text = Text::default();
    for piece in replacement.pieces() {
        let mut characters = match piece {
            Piece::Literal(literal) => literal.chars().peekable(),
            code => {
                text = text.then(code.clone().into());
                continue;
            }
        };
        while let Some(c) = characters.next() {
            let escaped = characters.next_if(|next| c == '\\' && matches!(next, '\\' | '1'..='9'));
            match escaped.and_then(|digit| digit.to_digit(10)) {
                Some(group) => inserts.extend([
                    Insert::Text(std::mem::take(&mut text)),
                    Insert::Group(group),
                ]),
                None => text = text.and(c.to_string()),
            }
        }
    }
    inserts.push(Insert::Text(text));
    inserts
}

/// Commands for the source folder. Unless the substitution `is_matching`, they fail if nothing matches.
pub fn with_sed(
    entry: &Substitution,
    replacement: &Text,
    shell: Shell,
    is_matching: bool,
) -> Result<Vec<String>> {
    let edit = Edit::new(entry, replacement, Dialect::Sed)?;
    let escape = |text: &str| {
        text.replace('\\', r"\\")
            .replace('&', r"\&")
            .replace('\n', r"\n")
            .replace('\r', r"\r")
    };
    let replacement = edit.replacement(escape, |group| format!("\\{group}"));
    let script = |pattern: &str, flags| shell.word(&sed_script(pattern, &replacement, flags));
    let operand = |text: &str| {
        let end_of_options = if text.starts_with('-') { "-- " } else { "" };
        format!("{end_of_options}{}", shell.literal(text))
    };
    if let Some(names) = names(entry)? {
        let files: Vec<_> = names.iter().map(|name| shell.operand(name)).collect();
        let files = files.join(" ");
        let test_and_edit = match &entry.pattern {
            Pattern::Literal(text) if !edit.spans_lines => Some([
                format!("grep -qF {} {files}", operand(text)),
                format!("sed -i {} {files}", script(&basic_regex(text), "g")),
            ]),
            Pattern::Regex(_) if suits_grep(&edit.pattern) => Some([
                format!("grep -qE {} {files}", operand(&edit.pattern)),
                format!("sed -i -E {} {files}", script(&edit.pattern, "g")),
            ]),
            _ => None,
        };
        if let Some(commands) = test_and_edit {
            return Ok(commands[usize::from(is_matching)..].to_vec());
        }
    }
    let program = match entry.pattern {
        Pattern::Regex(_) => "env LC_ALL=C.UTF-8 sed -i -E",
        Pattern::Literal(_) if edit.spans_lines => "sed -i -z -E",
        Pattern::Literal(_) => "sed -i -E",
    };
    if is_matching {
        let program = format!("{program} {}", script(&edit.pattern, "g"));
        return Ok(vec![on_all_files(entry, shell, &program)?]);
    }
    // Here sed reports each changed line, and grep fails if there is none.
    let script = script(&edit.pattern, "gw /dev/stdout");
    on_files(entry, shell, &format!("{program} {script}"))
}

fn sed_script(pattern: &str, replacement: &Text, flags: &str) -> Text {
    let has_bar = pattern.contains('|') || replacement.literals().any(|s| s.contains('|'));
    let mark = if has_bar { "@" } else { "|" };
    let hide = |text: &str| {
        if has_bar {
            text.replace('@', r"\x40")
        } else {
            text.to_owned()
        }
    };
    Text::literal(format!("s{mark}{}{mark}", hide(pattern)))
        .then(replacement.map_literals(hide))
        .and(format!("{mark}{flags}"))
}

/// sed's basic syntax, in which parentheses and braces need no escape.
fn basic_regex(text: &str) -> String {
    let escaped = |c: char| match c {
        '\\' | '.' | '*' | '[' | '^' | '$' => format!("\\{c}"),
        '\r' => r"\r".into(),
        _ => c.into(),
    };
    text.chars().map(escaped).collect()
}

/// grep lacks sed's escapes for control characters, and the rest must not depend on the locale.
fn suits_grep(pattern: &str) -> bool {
    let unsuitable = regex::Regex::new(r"\\[a-zA-Z<>]|\[[:^]|[^ -~]").expect("valid");
    !unsuitable.is_match(pattern)
}

/// Like `with_sed`, for a regex that sed cannot express.
pub fn with_python(entry: &Substitution, replacement: &Text, shell: Shell) -> Result<Vec<String>> {
    const PROGRAM: &str = r#"import re, sys
for name in sys.argv[3:]:
    how = dict(encoding="utf-8", errors="surrogateescape", newline="")
    with open(name, **how) as file:
        parts = re.split("(\r?\n)", file.read())
    for at in range(0, len(parts) - (parts[-1] == ""), 2):
        parts[at], count = re.subn(sys.argv[1], sys.argv[2], parts[at])
        if count:
            print(name)
    with open(name, "w", **how) as file:
        file.write("".join(parts))"#;
    let edit = Edit::new(entry, replacement, Dialect::Python)?;
    let replacement = edit.replacement(
        |text| text.replace('\\', r"\\"),
        |group| format!("\\g<{group}>"),
    );
    let arguments = [
        shell.literal(PROGRAM),
        shell.literal(&edit.pattern),
        shell.word(&replacement),
    ];
    on_files(
        entry,
        shell,
        &format!("python3 -X utf8 -c {}", arguments.join(" ")),
    )
}

fn find(shell: Shell, regex: &str) -> String {
    let regex = shell.literal(regex);
    format!("find . -type f -regextype posix-extended -regex {regex}")
}

/// Runs `program` on a substitution's files.
fn on_all_files(entry: &Substitution, shell: Shell, program: &str) -> Result<String> {
    Ok(match names(entry)? {
        Some(names) => {
            let operands = Vec::from_iter(names.iter().map(|name| shell.operand(name)));
            format!("{program} {}", operands.join(" "))
        }
        None => format!("{} -exec {program} {{}} +", find(shell, &union(entry)?)),
    })
}

/// The same, but it fails if an entry names no file, or if `program` prints nothing.
fn on_files(entry: &Substitution, shell: Shell, program: &str) -> Result<Vec<String>> {
    let test = |selection: &Selection| match selection {
        Selection::Name(name) => format!("test -f {}", shell.operand(name)),
        Selection::Matching(regex) => format!("{} | grep -c ^", find(shell, regex)),
    };
    let mut commands = Vec::from_iter(selections(entry)?.iter().map(test));
    // A single entry needs no test of its own, since the edit fails if it names no file.
    if commands.len() == 1 {
        commands.clear();
    }
    commands.push(on_all_files(entry, shell, program)? + " | grep -c ^");
    Ok(commands)
}
