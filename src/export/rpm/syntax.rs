//! The syntax of a spec file: tags, comments and escapes.

use crate::export::wrap;
use anyhow::{Result, ensure};
use std::collections::BTreeSet;

/// rpmlint's limit for a description's lines.
pub const WIDTH: usize = 79;

/// The starts of the words that open a section or a condition.
const DIRECTIVES: &str = "%build %changelog %check %clean %conf %description %el %end %file %generate_ \
    %if %include %install %package %patchlist %policy %post %pre %sepolicy %sourcelist %trans %trigger %verify";

pub fn is_directive(word: &str) -> bool {
    DIRECTIVES
        .split_whitespace()
        .any(|start| word.to_lowercase().starts_with(start))
}

pub fn escape(text: &str) -> String {
    text.replace('%', "%%")
}

/// rpm expands macros in comments too.
pub fn comment(words: &str) -> String {
    escape(&wrap::comment("#", words, WIDTH - 2))
}

pub fn tag(name: &str, value: &str) -> String {
    format!("{:15} {value}\n", format!("{name}:"))
}

pub fn tags(name: &str, values: impl IntoIterator<Item = String>) -> String {
    BTreeSet::from_iter(values)
        .iter()
        .map(|value| tag(name, value))
        .collect()
}

/// For the entries of `[packaging.rpm]` that go into a spec as they are.
pub fn ensure_one_line(entry: &str) -> Result<()> {
    ensure!(
        !entry.contains('\n'),
        diagnostic!("an entry of a list holds a line break")
            .hint("give each line as an entry of its own")
    );
    Ok(())
}

pub fn one_line(what: &str, text: &str) -> Result<String> {
    ensure!(
        !text.contains(['\n', '\r']) && !text.is_empty(),
        diagnostic!("an rpm's {what} must be one line").hint("put the rest in `description`")
    );
    Ok(escape(text))
}
