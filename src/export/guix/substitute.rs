//! A substitution as Guile code that fails if nothing matches, which `substitute*` alone does not.

use super::scheme::{Code, expression, form, string};
use crate::{
    export::{
        dialect::{self, Dialect},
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

fn failure(message: &str, what: &str) -> Code {
    form!["error", string(message), string(what)]
}

pub fn code(entry: &Substitution, replacement: &Text) -> Result<Vec<Code>> {
    let edit = Edit::new(entry, replacement, Dialect::Guile)?;
    let names = substitute::names(entry)?;
    let files = match &names {
        Some(names) => form!["list"].with(names.iter().map(|name| string(*name))),
        None => matching(&substitute::union(entry)?),
    };
    let one_or_all = match names.as_deref() {
        Some([only]) => string(*only),
        _ => files.clone(),
    };
    if let (Some(names), Pattern::Literal(text)) = (&names, &entry.pattern)
        && !edit.spans_lines
    {
        let mut words = vec!["grep", "-qF"];
        if text.starts_with('-') || names.iter().any(|name| name.starts_with('-')) {
            words.push("--");
        }
        words.push(text);
        words.extend(names);
        let test = form!["invoke"].with(words.into_iter().map(string));
        return Ok(vec![test, in_lines(one_or_all, &edit, None)]);
    }

    let mut body = Vec::new();
    // The edit fails by itself for a single entry or a missing name, but not for one glob of several.
    if names.is_none() && entry.files.len() > 1 {
        for glob in &entry.files {
            let found = matching(&dialect::glob(glob)?);
            body.push(form![
                "when",
                form!["null?", found],
                failure("no file matches", glob)
            ]);
        }
    }
    body.push(match &entry.pattern {
        Pattern::Literal(text) if edit.spans_lines => across_lines(files, text, replacement),
        _ => in_lines(one_or_all, &edit, Some(form!["set!", "found?", "#t"])),
    });
    body.push(form![
        "unless",
        "found?",
        failure("no match in", &entry.files.join(", "))
    ]);
    Ok(vec![form!["let", form![form!["found?", "#f"]]].with(body)])
}

fn in_lines(files: Code, edit: &Edit, on_match: Option<Code>) -> Code {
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
                // A group that took no part in the match is #f.
                terms.push(form!["or", name, string("")]);
            }
        }
    }
    let result = match terms.len() {
        0 => string(""),
        1 => terms.remove(0),
        _ => form!["string-append"].with(terms),
    };
    let pattern = form![string(&edit.pattern)].with(variables);
    let clause = form![pattern].with(on_match).with([result]);
    form!["substitute*", files, clause]
}

/// `substitute*` sees one line at a time.
fn across_lines(files: Code, find: &str, replacement: &Text) -> Code {
    let read = form!["(@ (ice-9 textual-ports) get-string-all)", "in"];
    let replaced = form![
        "(@ (ice-9 string-fun) string-replace-substring)",
        "text",
        "old",
        expression(replacement)
    ];
    let edit = form![
        "let",
        form![form!["text", read], form!["old", string(find)]],
        form![
            "when",
            form!["string-contains", "text", "old"],
            form!["set!", "found?", "#t"]
        ],
        form!["display", replaced, "out"],
    ];
    let each = form![
        "with-atomic-file-replacement",
        "file",
        form!["lambda", form!["in", "out"], edit]
    ];
    form!["for-each", form!["lambda", form!["file"], each], files]
}
