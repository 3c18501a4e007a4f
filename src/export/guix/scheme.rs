//! Scheme code, and its layout in Guix's style.

use crate::export::{
    text::{Piece, Text},
    wrap::wrap,
};

/// Guix's lint allows 90 columns, which leaves room for closing parentheses.
const WIDTH: usize = 78;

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
    List(Vec<Code>),
    /// Code behind a mark such as `#~` or `'`, or a keyword with its value.
    Marked(&'static str, Box<Code>),
    Comment(String),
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
            Self::Text(text) => Some(format!(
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
            Self::Comment(_) => None,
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
    let Some((head, rest)) = items.split_first() else {
        return "()".into();
    };
    let mut text = format!("({}", head.render(column + 1));
    let aligned = end_column(column, &text) + 1;
    let (kept, indent) = match head.kept_on_first_line() {
        Some(kept) => (kept, column + 2),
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

/// Guile drops a line break that follows a backslash.
fn long_string(text: &str, column: usize) -> String {
    let mut result = "\"".to_owned();
    let mut column = column + 1;
    for word in text.split_inclusive([' ', '\n']) {
        let length = word
            .chars()
            .map(|c| escaped(c).chars().count())
            .sum::<usize>();
        let mut must_break = column + length > WIDTH && length <= WIDTH && result.len() > 1;
        for c in word.chars() {
            if c == '\n' && !result.ends_with(' ') {
                result.push('\n');
                column = 0;
                continue;
            }
            if must_break || column >= WIDTH + 2 {
                must_break = false;
                result += "\\\n";
                column = 0;
            }
            result += &escaped(c);
            column += escaped(c).chars().count();
        }
    }
    result + "\""
}
