//! Python values, laid out within EasyBuild's 120 columns.

use crate::export::wrap;
use regex::Regex;
use std::sync::LazyLock;

const WIDTH: usize = 120;
const INDENT: usize = 4;

/// A Python variable that strings may use.
#[derive(Clone, Copy)]
pub struct Variable {
    /// What stands for it in a string. Each is one of Unicode's noncharacters, which are reserved
    /// for such use and are no part of any text.
    pub mark: &'static str,
    pub name: &'static str,
}

const fn variable(mark: &'static str, name: &'static str) -> Variable {
    Variable { mark, name }
}

pub const ROCM_VERSION: Variable = variable("\u{fdd0}", "_rocm_version");
pub const ROCM_SERIES: Variable = variable("\u{fdd1}", "_rocm_series");
pub const SOURCE_VERSION: Variable = variable("\u{fdd2}", "_source_version");
pub const SOURCE_SERIES: Variable = variable("\u{fdd3}", "_source_series");
pub const LIBRARY_EXTENSION: Variable = variable("\u{fdd4}", "SHLIB_EXT");
const VARIABLES: [Variable; 5] = [
    ROCM_VERSION,
    ROCM_SERIES,
    SOURCE_VERSION,
    SOURCE_SERIES,
    LIBRARY_EXTENSION,
];

#[derive(Clone)]
pub enum Value {
    /// A constant such as `True`.
    Name(&'static str),
    /// Any other expression.
    Code(String),
    Text(String),
    /// A string whose lines may be broken at any space.
    Prose(String),
    /// One string, written as a literal for each of these parts.
    Parts(Vec<String>),
    /// A variable that holds a string, followed by these parts.
    After(String, Vec<String>),
    List(Vec<Value>),
    Tuple(Vec<Value>),
    Dict(Parameters),
    /// An item of a list, with a comment above it.
    Explained(String, Box<Value>),
}

/// Keys and values, in order.
#[derive(Clone, Default)]
pub struct Parameters(Vec<Parameter>);

#[derive(Clone)]
struct Parameter {
    comment: String,
    key: String,
    value: Value,
}

impl<T: Into<String>> From<T> for Value {
    fn from(text: T) -> Self {
        Self::Text(text.into())
    }
}

impl Parameters {
    /// An empty string or list is the default, and so is left out.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.explain(key, value, "");
    }

    pub fn explain(&mut self, key: &str, value: impl Into<Value>, comment: &str) {
        let value = value.into();
        if !value.is_empty() {
            self.0.push(Parameter {
                comment: comment.into(),
                key: key.into(),
                value,
            });
        }
    }

    pub fn of<const N: usize>(entries: [(&str, Value); N]) -> Self {
        let parameter = |(key, value): (&str, Value)| Parameter {
            comment: String::new(),
            key: key.into(),
            value,
        };
        Self(entries.map(parameter).into())
    }

    /// Adds items to the list that has this key.
    pub fn append(&mut self, key: &str, items: Vec<Value>) {
        match self.0.iter_mut().find(|it| it.key == key) {
            Some(Parameter {
                value: Value::List(list),
                ..
            }) => list.extend(items),
            _ => self.set(key, Value::List(items)),
        }
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// A table, or just the value of a single parameter.
    pub fn or_only_value(mut self) -> Value {
        match self.0.len() {
            1 => self.0.remove(0).value,
            _ => Value::Dict(self),
        }
    }

    /// The parameters as a paragraph of an easyconfig.
    pub fn assignments(&self) -> String {
        let mut text = String::new();
        for Parameter {
            comment,
            key,
            value,
        } in &self.0
        {
            let start = format!("{key} = ");
            text += &commented(comment, 0);
            text += &format!("{start}{}\n", value.render(0, start.len()));
        }
        text
    }
}

/// Text that is not for a shell. EasyBuild leaves `%` alone, except in front of `(word)s`.
pub fn escape(text: &str) -> String {
    static TEMPLATE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(%+)(\(\w+\)s)").expect("valid"));
    TEMPLATE.replace_all(text, "$1$1$2").into_owned()
}

fn commented(comment: &str, indent: usize) -> String {
    let mark = format!("{:indent$}#", "");
    let lines = wrap::comment(&mark, &comment.replace('\t', " "), WIDTH - 4 - indent);
    // The style check takes a last backslash for a continuation, even here.
    lines.replace("\\\n", "\\ #\n")
}

impl Value {
    pub fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    fn is_empty(&self) -> bool {
        match self {
            Self::Name(_) | Self::Code(_) | Self::After(..) | Self::Explained(..) => false,
            Self::Text(text) | Self::Prose(text) => text.is_empty(),
            Self::Parts(parts) => parts.is_empty(),
            Self::List(items) | Self::Tuple(items) => items.is_empty(),
            Self::Dict(entries) => entries.0.is_empty(),
        }
    }

    /// On one line, unless it is a table of several entries or has comments.
    fn flat(&self) -> Option<String> {
        let each = |items: &[Self]| {
            Some(
                items
                    .iter()
                    .map(Self::flat)
                    .collect::<Option<Vec<_>>>()?
                    .join(", "),
            )
        };
        match self {
            Self::Name(name) => Some(name.to_string()),
            Self::Code(code) => Some(code.clone()),
            Self::Text(text) => match VARIABLES.iter().find(|it| text == it.mark) {
                Some(variable) => Some(variable.name.into()),
                None => Some(quote(text)),
            },
            Self::Prose(text) => (!text.contains('\n')).then(|| quote(text)),
            Self::Explained(..) => None,
            Self::Parts(parts) => (parts.len() == 1).then(|| quote(&parts[0])),
            Self::After(variable, parts) => match &parts[..] {
                [] => Some(variable.clone()),
                [only] => Some(format!("{variable} + {}", quote(only))),
                _ => None,
            },
            Self::List(items) if matches!(items[..], [Self::Tuple(_), ..]) => None,
            Self::List(items) => Some(format!("[{}]", each(items)?)),
            Self::Tuple(items) => Some(format!("({})", each(items)?)),
            Self::Dict(entries) => {
                let entry = |entry: &Parameter| {
                    let value = entry.value.flat().filter(|_| entry.comment.is_empty())?;
                    Some(format!("{}: {value}", quote(&entry.key)))
                };
                let all = entries.0.iter().map(entry).collect::<Option<Vec<_>>>()?;
                (all.len() <= 2).then(|| format!("{{{}}}", all.join(", ")))
            }
        }
    }

    /// The value, starting at `column` of a line that has this indentation.
    fn render(&self, indent: usize, column: usize) -> String {
        if let Some(flat) = self.flat().filter(|flat| column + flat.len() < WIDTH) {
            return flat;
        }
        let inner = indent + INDENT;
        let item = |value: &Self| {
            let above = match value {
                Self::Explained(comment, _) => commented(comment, inner),
                _ => String::new(),
            };
            format!("{above}{:inner$}{},\n", "", value.render(inner, inner))
        };
        let literals = |text: &String| {
            let lines = text
                .split_inclusive('\n')
                .flat_map(|line| pieces(line, WIDTH - inner));
            lines
                .map(|piece| format!("{:inner$}{}\n", "", quote(piece)))
                .collect::<String>()
        };
        let entry = |parameter: &Parameter| {
            let Parameter {
                comment,
                key,
                value,
            } = parameter;
            let start = format!("{:inner$}{}: ", "", quote(key));
            format!(
                "{}{start}{},\n",
                commented(comment, inner),
                value.render(inner, start.len())
            )
        };
        let (open, lines, close): (_, String, _) = match self {
            Self::Name(name) => return name.to_string(),
            Self::Code(code) => return code.clone(),
            Self::Prose(text) => match triple_quoted(text, column) {
                Some(literal) => return literal,
                None => ('(', literals(text), ')'),
            },
            Self::Explained(_, value) => return value.render(indent, column),
            Self::Text(text) => ('(', literals(text), ')'),
            Self::Parts(parts) => ('(', parts.iter().map(literals).collect(), ')'),
            Self::After(variable, parts) => {
                let rest = Self::Parts(parts.clone()).render(indent, WIDTH);
                return format!("{variable} + {rest}");
            }
            Self::Tuple(items) => match &items[..] {
                [
                    name @ Self::Text(_),
                    version @ Self::Text(_),
                    specs @ Self::Dict(_),
                ] => {
                    let start = format!(
                        "({}, {}, ",
                        name.render(indent, 0),
                        version.render(indent, 0)
                    );
                    return format!("{start}{})", specs.render(indent, column + start.len() + 1));
                }
                _ => ('(', items.iter().map(item).collect(), ')'),
            },
            // A single table needs no level of indentation of its own.
            Self::List(items) if matches!(items[..], [Self::Dict(_)]) => {
                return format!("[{}]", items[0].render(indent, WIDTH));
            }
            Self::List(items) => ('[', items.iter().map(item).collect(), ']'),
            Self::Dict(entries) => ('{', entries.0.iter().map(entry).collect(), '}'),
        };
        format!("{open}\n{lines}{:indent$}{close}", "")
    }
}

fn quote(text: &str) -> String {
    let mark = if text.contains('\'') && !text.contains('"') {
        '"'
    } else {
        '\''
    };
    let escaped = |c: char| match c {
        '\\' | '\n' | '\r' | '\t' => c.escape_default().to_string(),
        _ if c == mark => format!("\\{c}"),
        _ if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}') => {
            format!("\\u{:04x}", u32::from(c))
        }
        _ => c.into(),
    };
    let mut inside = String::from_iter(text.chars().map(escaped));
    if VARIABLES.iter().all(|it| !text.contains(it.mark)) {
        return format!("{mark}{inside}{mark}");
    }
    inside = inside.replace('{', "{{").replace('}', "}}");
    for variable in VARIABLES {
        inside = inside.replace(variable.mark, &format!("{{{}}}", variable.name));
    }
    format!("f{mark}{inside}{mark}")
}

/// Prose as easyconfigs usually have it, starting at `column`, unless something in it needs escaping.
fn triple_quoted(text: &str, column: usize) -> Option<String> {
    // EasyBuild also searches the file's text for lines that look like `name = …`.
    let is_plain = |c: char| match c {
        ' ' | '\n' => true,
        _ => !c.is_control() && !c.is_whitespace() && !"\"\\=#".contains(c),
    };
    let before = "_".repeat(column);
    let whole = format!("{before}\"\"\"{text}\"\"\"");
    let lines = wrap::wrap(&whole, WIDTH - 1, |_| true);
    let fits = lines.iter().all(|line| line.chars().count() < WIDTH);
    (fits && text.chars().all(is_plain)).then(|| lines.join("\n").split_off(column))
}

/// Cuts text, after a space where it can, so that each piece's literal fits in `width`.
fn pieces(mut text: &str, width: usize) -> Vec<&str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let ends = text.char_indices().map(|(at, c)| at + c.len_utf8());
        let mut end = ends
            .take_while(|end| quote(&text[..*end]).len() <= width)
            .last()
            .unwrap_or(text.len());
        if end < text.len() {
            end = text[..end].rfind(' ').map_or(end, |space| space + 1);
        }
        pieces.push(&text[..end]);
        text = &text[end..];
    }
    pieces
}
