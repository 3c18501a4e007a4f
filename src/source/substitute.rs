//! Literal and regex substitutions in source files.

use crate::{
    diagnostic::Diagnostic,
    files,
    plan::package::{Package, Pattern, Substitution},
    recipe::{self, Template},
};
use anyhow::Result;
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
    // Regular files only: a link could lead outside the folder.
    let entries = files::walk(folder)?
        .into_iter()
        .filter(|(_, kind)| kind.is_file());
    let names: Vec<PathBuf> = entries.map(|(path, _)| path).collect();
    for (index, entry) in package.substitutions.iter().enumerate() {
        let Some((key, mismatch)) = apply(entry, folder, &names, &render(&entry.replace))? else {
            continue;
        };
        if !package.has_other_source() {
            return Err(entry
                .place
                .error(key, Diagnostic::new(mismatch).hint(STALE_HINT)));
        }
        left_out.push((index, mismatch));
    }
    Ok(left_out)
}

/// If it matches nothing, it changes nothing, and returns the key at fault and what is wrong.
fn apply(
    entry: &Substitution,
    folder: &Path,
    names: &[PathBuf],
    replacement: &str,
) -> Result<Option<(&'static str, String)>> {
    let mut chosen = std::collections::BTreeSet::new();
    for pattern in &entry.files {
        let glob = recipe::glob(pattern)?;
        let matches: Vec<_> = names.iter().filter(|name| glob.is_match(name)).collect();
        if matches.is_empty() {
            return Ok(Some((
                "files",
                format!("a substitution's files `{pattern}` match nothing"),
            )));
        }
        chosen.extend(matches);
    }
    let (key, text, regex) = match &entry.pattern {
        Pattern::Literal(text) => ("find", text, None),
        Pattern::Regex(text) => ("regex", text, Some(Regex::new(text)?)),
    };
    let mut matched = false;
    for name in chosen {
        let path = folder.join(name);
        let content = fs::read(&path)?;
        let changed = match &regex {
            Some(regex) => replace_in_lines(&content, regex, replacement),
            None => files::replace_literal(&content, text.as_bytes(), replacement.as_bytes()),
        };
        if let Some(changed) = changed {
            fs::write(path, changed)?;
            matched = true;
        }
    }
    if !matched {
        let files = entry.files.join(", ");
        return Ok(Some((
            key,
            format!("a substitution matches nothing in {files}"),
        )));
    }
    Ok(None)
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
