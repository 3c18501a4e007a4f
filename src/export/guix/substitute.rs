//! A substitution as Guile code. Guix ignores one that matches nothing, so `--with-sources` tries them.

use super::scheme::{Code, expression, form, string};
use crate::{
    export::{
        dialect::Dialect,
        substitute::{self, Edit, Insert},
        text::Text,
    },
    plan::package::{Pattern, Substitution},
};
use anyhow::Result;

fn matching(regex: &str) -> Code {
    let is_regular = form!["eq?", "'regular", form!["stat:type", "stat"]];
    let matches = form!["regexp-exec", form!["make-regexp", string(regex)], "file"];
    form![
        "find-files",
        string("."),
        form![
            "lambda",
            form!["file", "stat"],
            form!["and", is_regular, matches]
        ]
    ]
}

pub fn code(entry: &Substitution, replacement: &Text) -> Result<Code> {
    let edit = Edit::new(entry, replacement, Dialect::Guile)?;
    let names = substitute::names(entry)?;
    let files = match &names {
        Some(names) => form!["list"].with(names.iter().map(|name| string(*name))),
        None => matching(&substitute::union(entry)?),
    };
    Ok(match (&entry.pattern, names.as_deref()) {
        (Pattern::Literal(text), _) if edit.spans_lines => across_lines(files, text, replacement),
        (_, Some([only])) => in_lines(string(*only), &edit),
        _ => in_lines(files, &edit),
    })
}

fn in_lines(files: Code, edit: &Edit) -> Code {
    // Only a branch or a repetition can keep a group out of a match, which makes its variable #f.
    let may_skip_groups = ["|", ")?", ")*", "){"]
        .iter()
        .any(|mark| edit.pattern.contains(mark));
    let mut terms = Vec::new();
    let mut variables = Vec::<Code>::new();
    for insert in &edit.replacement {
        match insert {
            Insert::Text(text) if text.pieces().is_empty() => {}
            Insert::Text(text) => terms.push(expression(text)),
            Insert::Group(number) => {
                let at = *number as usize;
                let name = Code::Atom(format!("group-{number}"));
                variables.resize(variables.len().max(at + 1), "_".into());
                variables[at] = name.clone();
                terms.push(match may_skip_groups {
                    true => form!["or", name, string("")],
                    false => name,
                });
            }
        }
    }
    let result = match terms.len() {
        0 => string(""),
        1 => terms.remove(0),
        _ => form!["string-append"].with(terms),
    };
    let pattern = form![string(&edit.pattern)].with(variables);
    let clause = form![pattern, result];
    form!["substitute*", files, clause]
}

/// `substitute*` sees one line at a time.
fn across_lines(files: Code, find: &str, replacement: &Text) -> Code {
    let read = form!["(@ (ice-9 textual-ports) get-string-all)", "in"];
    let replaced = form![
        "(@ (ice-9 string-fun) string-replace-substring)",
        read,
        string(find),
        expression(replacement)
    ];
    let edit = form!["display", replaced, "out"];
    let each = form![
        "with-atomic-file-replacement",
        "file",
        form!["lambda", form!["in", "out"], edit]
    ];
    form!["for-each", form!["lambda", form!["file"], each], files]
}
