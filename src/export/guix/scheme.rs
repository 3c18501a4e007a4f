//! Scheme code, and its layout in Guix's style.

use crate::export::{
    text::{Piece, Text},
    wrap::wrap,
};

/// Guix's lint allows 90 columns, which leaves room for closing parentheses.
const WIDTH: usize = 78;

/// Forms whose arguments fill their lines.
const FILLED_FORMS: [&str; 2] = ["invoke", "string-append"];

/// Fields whose value starts on their own line, if it fits there.
const HANGING_FIELDS: [&str; 6] = [
    "description",
    "inputs",
    "native-inputs",
    "propagated-inputs",
    "source",
    "uri",
];

/// Forms whose body is indented by two, and how many arguments stay on their first line.
const BODY_FORMS: [(&str, usize); 18] = [
    ("add-after", 2),
    ("add-before", 2),
    ("define", 1),
    ("define-module", 1),
    ("define-public", 1),
    ("git-reference", 0),
    ("lambda", 1),
    ("let", 1),
    ("modify-phases", 1),
    ("origin", 0),
    ("package", 0),
    ("package/inherit", 1),
    ("replace", 1),
    ("substitute*", 1),
    ("unless", 1),
    ("when", 1),
    ("with-atomic-file-replacement", 1),
    ("with-directory-excursion", 1),
];

#[derive(Clone, PartialEq)]
pub enum Code {
    /// Written as it is.
    Atom(String),
    Text(String),
    /// Text in which a line break means no more than a space.
    Prose(String),
    List(Vec<Code>),
    /// Code behind a mark such as `#~` or `'`, or a keyword with its value.
    Marked(&'static str, Box<Code>),
    Comment(String),
    /// Code with a comment, which follows it if there is room.
    Noted(Box<Code>, String),
}

/// A list of anything that makes code. A `&str` is an atom.
macro_rules! form {
    ($($item:expr),* $(,)?) => {
        $crate::export::guix::scheme::Code::List(vec![$($item.into()),*])
    };
}
pub(super) use form;

impl From<&str> for Code {
    fn from(atom: &str) -> Self {
        Self::Atom(atom.into())
    }
}

pub fn string(text: impl Into<String>) -> Code {
    Code::Text(text.into())
}

/// A comment that ends as a sentence does. A full stop after a URL would be read as part of it.
pub fn sentence(text: &str) -> Code {
    let text = text.trim_end();
    let last_word = text.rsplit(' ').next().unwrap_or_default();
    let is_complete = text.ends_with(['.', '?', '!']) || last_word.contains("://");
    Code::Comment(format!("{text}{}", if is_complete { "" } else { "." }))
}

pub fn marked(mark: &'static str, code: impl Into<Code>) -> Code {
    Code::Marked(mark, Box::new(code.into()))
}

/// An expression that gives the text as a string.
pub fn expression(text: &Text) -> Code {
    let term = |piece: &Piece| match piece {
        Piece::Literal(text) => string(text),
        Piece::Path(code) | Piece::List(code) => code.as_str().into(),
    };
    match text.pieces() {
        [] => string(""),
        [only] => term(only),
        several => form!["string-append"].with(several.iter().map(term)),
    }
}

fn escaped(c: char) -> String {
    match c {
        '"' | '\\' | '\n' | '\r' | '\t' => c.escape_default().to_string(),
        _ if c.is_control() => format!("\\x{:02x}", u32::from(c)),
        _ => c.into(),
    }
}

fn end_column(start: usize, text: &str) -> usize {
    match text.rsplit_once('\n') {
        Some((_, last)) => last.chars().count(),
        None => start + text.chars().count(),
    }
}

impl Code {
    /// This list, with more items.
    pub fn with(mut self, more: impl IntoIterator<Item = Self>) -> Self {
        if let Self::List(items) = &mut self {
            items.extend(more);
        }
        self
    }

    /// Whether an atom or a mark in it starts with `word`.
    pub fn uses(&self, word: &str) -> bool {
        match self {
            Self::Atom(atom) => atom.starts_with(word),
            Self::List(items) => items.iter().any(|item| item.uses(word)),
            Self::Marked(mark, code) => mark.starts_with(word) || code.uses(word),
            Self::Noted(code, _) => code.uses(word),
            Self::Text(_) | Self::Prose(_) | Self::Comment(_) => false,
        }
    }

    fn is_one_of(&self, names: &[&str]) -> bool {
        matches!(self, Self::Atom(atom) if names.contains(&atom.as_str()))
    }

    fn kept_on_first_line(&self) -> Option<usize> {
        let Self::Atom(head) = self else { return None };
        BODY_FORMS
            .iter()
            .find(|(name, _)| name == head)
            .map(|(_, kept)| *kept)
    }

    /// On one line, unless it holds a comment or a form with a body.
    pub fn flat(&self) -> Option<String> {
        match self {
            Self::Atom(atom) => Some(atom.clone()),
            Self::Prose(text) if text.contains('\n') => None,
            Self::Text(text) | Self::Prose(text) => Some(format!(
                "\"{}\"",
                text.chars().map(escaped).collect::<String>()
            )),
            Self::List(items)
                if items
                    .first()
                    .is_some_and(|head| head.kept_on_first_line().is_some()) =>
            {
                None
            }
            Self::List(items) => Some(format!(
                "({})",
                items
                    .iter()
                    .map(Self::flat)
                    .collect::<Option<Vec<_>>>()?
                    .join(" ")
            )),
            Self::Marked(mark, code) => Some(format!("{mark}{}", code.flat()?)),
            Self::Comment(_) | Self::Noted(..) => None,
        }
    }

    fn fitting(&self, column: usize) -> Option<String> {
        self.flat()
            .filter(|flat| column + flat.chars().count() <= WIDTH)
    }

    /// The code, starting at `column`.
    pub fn render(&self, column: usize) -> String {
        if let Some(flat) = self.fitting(column) {
            return flat;
        }
        let newline = format!("\n{:column$}", "");
        match self {
            Self::Atom(atom) => atom.clone(),
            Self::Text(text) => long_string(text, column),
            Self::Prose(text) => prose(text, column),
            Self::Noted(code, note) => {
                let line = format!("{} ;{note}", code.render(column));
                if !line.contains(char::is_control) && end_column(column, &line) <= WIDTH {
                    return line;
                }
                Self::Comment(note.clone()).render(column) + &newline + &code.render(column)
            }
            Self::Marked(keyword, value) if keyword.ends_with(' ') => {
                format!("{}{newline}{}", keyword.trim_end(), value.render(column))
            }
            Self::Marked(mark, code) => format!("{mark}{}", code.render(column + mark.len())),
            Self::Comment(text) => {
                let lines = wrap(
                    &text.replace(['\r', '\t'], " "),
                    WIDTH.saturating_sub(column + 3).max(20),
                    |_| true,
                );
                let lines: Vec<_> = lines
                    .iter()
                    .map(|line| format!(";; {line}").trim_end().to_owned())
                    .collect();
                lines.join(&newline)
            }
            Self::List(items) => long_list(items, column),
        }
    }
}

fn long_list(items: &[Code], column: usize) -> String {
    // The closing parenthesis cannot follow a comment, so the last item's goes above it.
    if let [earlier @ .., Code::Noted(code, note)] = items {
        let last = [Code::Comment(note.clone()), (**code).clone()];
        return long_list(&[earlier, &last].concat(), column);
    }
    let Some((head, rest)) = items.split_first() else {
        return "()".into();
    };
    let mut text = format!("({}", head.render(column + 1));
    let aligned = end_column(column, &text) + 1;
    if let [value] = rest
        && head.is_one_of(&HANGING_FIELDS)
    {
        let hanging = format!("{text} {})", value.render(aligned));
        let below = value.render(column + 1).lines().count() + 1;
        if hanging.lines().count() <= below && widest(column, &hanging) <= WIDTH + 2 {
            return hanging;
        }
    }
    if head.is_one_of(&FILLED_FORMS) && rest.iter().all(|item| item.fitting(aligned).is_some()) {
        for item in rest {
            if item.fitting(end_column(column, &text) + 1).is_some() {
                text.push(' ');
            } else {
                text += &format!("\n{:aligned$}", "");
            }
            text += &item.render(aligned);
        }
        return text + ")";
    }
    let (kept, indent) = match head.kept_on_first_line() {
        Some(kept) => (kept, column + 2),
        // A hash is long enough to need a line of its own.
        None if head.is_one_of(&["sha256"]) => (0, column + 1),
        None if matches!(head, Code::Atom(_))
            && rest.iter().all(|item| item.fitting(aligned).is_some()) =>
        {
            (1, aligned)
        }
        None => (0, column + 1),
    };
    for (at, item) in rest.iter().enumerate() {
        if at < kept {
            text.push(' ');
        } else {
            text += &format!("\n{:indent$}", "");
        }
        text += &item.render(end_column(column, &text));
    }
    if matches!(items.last(), Some(Code::Comment(_))) {
        text += &format!("\n{:indent$}", "");
    }
    text + ")"
}

fn widest(column: usize, text: &str) -> usize {
    let indented = format!("{:column$}{text}", "");
    let widths = indented.lines().map(|line| line.chars().count());
    widths.max().unwrap_or_default()
}

fn prose(text: &str, column: usize) -> String {
    let quoted = |line: &str| line.chars().map(escaped).collect::<String>();
    let lines: Vec<_> = text.lines().map(quoted).collect();
    // The filler takes the room of what stands before the string.
    let filler = "x".repeat(column);
    let lines = wrap(&format!("{filler}\"{}\"", lines.join("\n")), WIDTH, |_| {
        true
    });
    lines.join("\n")[column..].to_owned()
}

/// Guile drops a line break that follows a backslash. One goes after a space, or in a word that is
/// too long for any line, after its punctuation.
fn long_string(text: &str, column: usize) -> String {
    let mut result = "\"".to_owned();
    let mut column = column + 1;
    for word in text.split_inclusive([' ', '\n']) {
        let is_too_long = word.chars().count() > WIDTH;
        for piece in word.split_inclusive(|c| is_too_long && "/,;:=|".contains(c)) {
            // A line that ends with a space would lose it to an editor.
            let ends_line = piece.ends_with('\n') && !(result.ends_with(' ') && piece == "\n");
            let piece = piece
                .strip_suffix('\n')
                .filter(|_| ends_line)
                .unwrap_or(piece);
            let piece: String = piece.chars().map(escaped).collect();
            let length = piece.chars().count();
            if column > 0 && column + length > WIDTH {
                result += "\\\n";
                column = 0;
            }
            result += &piece;
            column += length;
            if ends_line {
                result.push('\n');
                column = 0;
            }
        }
    }
    result + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_is_never_broken_inside_a_word() {
        let word = "abcdefghij".repeat(5);
        let text = format!("{word}/{word}/{word} {word}");
        let expected = format!("\"\\\n{word}/\\\n{word}/\\\n{word} \\\n{word}\"");
        assert_eq!(string(text).render(40), expected);
    }
}
