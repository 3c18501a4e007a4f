//! Resources for the errors of serde and the TOML parser.

use crate::diagnostic::{Diagnostic, Hint, suggest};
use toml::de::{DeTable, Error};

/// The error's message with a hint. `text` is the file that failed to parse.
pub fn explain(error: &Error, text: &str) -> Diagnostic {
    let message = error.message();
    if let Some(span) = error.span()
        && let Some(name) = confusable_character(text, span.start)
        && DeTable::parse(text).is_err()
    {
        return Diagnostic::new(message).hint(format!("this line has {name}; retype it"));
    }
    // Our own types pass their hints through serde as text.
    let own = Diagnostic::from_text(message);
    if !own.hints.is_empty() {
        return own;
    }
    Diagnostic::new(message.replace(" field ", " key ")).hint(hint_for(message))
}

/// Names a character on the line at `offset` that TOML refuses, but that looks like a valid one.
fn confusable_character(text: &str, offset: usize) -> Option<&'static str> {
    let line_index = text.get(..offset)?.matches('\n').count();
    let line = text.split('\n').nth(line_index)?;
    line.chars().find_map(|character| match character {
        '\u{a0}' => Some("a no-break space"),
        '\r' => Some("a carriage return with no line feed"),
        '“' | '”' | '‘' | '’' => Some("typographic quotes"),
        _ => None,
    })
}

fn hint_for(message: &str) -> Hint {
    // Serde quotes the offending name first, and then the names that it expected.
    let mut quoted = message.split('`').skip(1).step_by(2);
    if let Some(name) = quoted.next() {
        if message.starts_with("unknown ") {
            return suggest::did_you_mean(name, quoted, "use one of the expected names");
        }
        if message.starts_with("missing field") {
            return format!("add `{name} = …`").into();
        }
    }
    let hint = if message.contains("expected a string") {
        "put the value in quotes"
    } else if message.contains("expected a sequence") {
        "write a list: `[…]`"
    } else if message.starts_with("invalid type") {
        "give a value of the expected type"
    } else if message.starts_with("duplicate") {
        "keep one of the two"
    } else if message.contains("escape") {
        "in 'single quotes', backslashes are plain text"
    } else {
        "check the quotes, commas and brackets on this line"
    };
    hint.into()
}
