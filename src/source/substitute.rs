//! Literal and regex substitutions in source files.

use crate::{
    diagnostic::Diagnostic,
    files,
    plan::package::{Package, Pattern, Substitution},
    recipe::{self, Template},
};
use anyhow::{Error, Result};
use fs_err as fs;
use regex::bytes::{Captures, Regex};
use std::path::{Path, PathBuf};

const STALE_HINT: &str =
    "the source may have changed; update the substitution, or limit it with `when`";

/// Applies a package's substitutions. Returns the index of each that an overridden source has no
/// use for, and why.
pub fn substitute(
    package: &Package,
    folder: &Path,
    render: &dyn Fn(&Template) -> String,
) -> Result<Vec<(usize, String)>> {
    let mut left_out = Vec::new();
    if package.substitutions.is_empty() {
        return Ok(left_out);
    }
    let names = editable_files(folder)?;
    for (index, entry) in package.substitutions.iter().enumerate() {
        let read = |name: &Path| Ok(fs::read(folder.join(name))?);
        match edited_files(entry, &names, read, &render(&entry.replace))? {
            Ok(edited) => {
                for (name, content) in edited {
                    fs::write(folder.join(name), content)?;
                }
            }
            Err(mismatch) if package.has_other_source() => left_out.push((index, mismatch.message)),
            Err(mismatch) => return Err(mismatch.error(entry)),
        }
    }
    Ok(left_out)
}

/// Regular files only: a link could lead outside the folder.
pub fn editable_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = files::walk(folder)?.into_iter();
    let regular = entries.filter(|(_, kind)| kind.is_file());
    Ok(regular.map(|(path, _)| path).collect())
}

/// Why a substitution matches nothing.
pub struct Mismatch {
    /// The substitution's key that is at fault.
    key: &'static str,
    pub message: String,
}

impl Mismatch {
    pub fn error(self, entry: &Substitution) -> Error {
        let problem = Diagnostic::new(self.message).hint(STALE_HINT);
        entry.place.error(self.key, problem)
    }
}

/// The name and the new content of each file in which a substitution matches.
type EditedFiles = Vec<(PathBuf, Vec<u8>)>;

pub fn edited_files(
    entry: &Substitution,
    names: &[PathBuf],
    read: impl Fn(&Path) -> Result<Vec<u8>>,
    replacement: &str,
) -> Result<Result<EditedFiles, Mismatch>> {
    let mut chosen = std::collections::BTreeSet::new();
    for pattern in &entry.files {
        let glob = recipe::glob(pattern)?;
        let matches: Vec<_> = names.iter().filter(|name| glob.is_match(name)).collect();
        if matches.is_empty() {
            let (key, message) = (
                "files",
                format!("a substitution's files `{pattern}` match nothing"),
            );
            return Ok(Err(Mismatch { key, message }));
        }
        chosen.extend(matches);
    }
    let (key, text, regex) = match &entry.pattern {
        Pattern::Literal(text) => ("find", text, None),
        Pattern::Regex(text) => ("regex", text, Some(Regex::new(text)?)),
    };
    let mut edited = Vec::new();
    for name in chosen {
        let content = read(name)?;
        let changed = match &regex {
            Some(regex) => replace_in_lines(&content, regex, replacement),
            None => files::replace_literal(&content, text.as_bytes(), replacement.as_bytes()),
        };
        edited.extend(changed.map(|content| (name.clone(), content)));
    }
    if edited.is_empty() {
        let message = format!(
            "a substitution matches nothing in {}",
            entry.files.join(", ")
        );
        return Ok(Err(Mismatch { key, message }));
    }
    Ok(Ok(edited))
}

fn replace_in_lines(content: &[u8], regex: &Regex, replacement: &str) -> Option<Vec<u8>> {
    let mut result = Vec::new();
    let mut matched = false;
    for line in content.split_inclusive(|byte| *byte == b'\n') {
        let text = line
            .strip_suffix(b"\r\n")
            .or(line.strip_suffix(b"\n"))
            .unwrap_or(line);
        result.extend_from_slice(&regex.replace_all(text, |groups: &Captures| {
            matched = true;
            expand(replacement.as_bytes(), groups)
        }));
        result.extend_from_slice(&line[text.len()..]);
    }
    matched.then_some(result)
}

/// Groups are `\1`, not `$1`, since replacements are full of CMake's and the shell's `$`.
fn expand(mut replacement: &[u8], groups: &Captures) -> Vec<u8> {
    let mut result = Vec::new();
    loop {
        let (piece, rest): (&[u8], _) = match replacement {
            [] => return result,
            [b'\\', b'\\', rest @ ..] => (b"\\", rest),
            [b'\\', digit @ b'1'..=b'9', rest @ ..] => (
                groups
                    .get(usize::from(digit - b'0'))
                    .map_or(b"", |group| group.as_bytes()),
                rest,
            ),
            _ => replacement.split_at(1),
        };
        result.extend_from_slice(piece);
        replacement = rest;
    }
}
