//! TOML files that users write, and errors that point into them.

pub mod shelf;
pub mod shorthand;

use crate::{
    diagnostic::{Diagnostic, Kind},
    suggest,
};
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use anyhow::{Context, Error, Result, ensure};
use serde::de::DeserializeOwned;
use std::{
    io::Read,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

const MAX_BYTES: u64 = 1 << 20;

#[derive(Debug)]
pub struct Document {
    /// How errors name the file.
    pub label: String,
    /// Absent for a built-in file.
    pub path: Option<PathBuf>,
    pub text: String,
}

impl Document {
    pub fn read(path: &Path) -> Result<Arc<Self>> {
        let label = path.display().to_string();
        let mut bytes = Vec::new();
        fs_err::File::open(path)?
            .take(MAX_BYTES + 1)
            .read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 <= MAX_BYTES,
            "{label} is larger than the limit of 1 MiB"
        );
        let text = String::from_utf8(bytes)
            .with_context(|| format!("{label} is not UTF-8 text\nhint: save it as UTF-8"))?;
        Ok(Self::new(label, Some(path.to_owned()), &text))
    }

    pub fn new(label: String, path: Option<PathBuf>, text: &str) -> Arc<Self> {
        // TOML keeps a carriage return inside a multi-line string, where it would break a script.
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Arc::new(Self { label, path, text })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            let message = match error
                .span()
                .and_then(|span| self.hidden_character(span.start))
            {
                Some(name) => format!("{}\nhint: this line has {name}; retype it", error.message()),
                None => with_hint(error.message()),
            };
            self.error_in(error.span(), message)
        })
    }

    /// A character that TOML refuses and that looks innocent, on the line of a syntax error.
    fn hidden_character(&self, offset: usize) -> Option<&'static str> {
        let line = self
            .text
            .split('\n')
            .nth(self.text.get(..offset)?.matches('\n').count())?;
        let name = line.chars().find_map(|character| match character {
            '\u{a0}' => Some("a no-break space"),
            '\r' => Some("a carriage return with no line feed"),
            '“' | '”' | '‘' | '’' => Some("typographic quotes"),
            _ => None,
        });
        name.filter(|_| DeTable::parse(&self.text).is_err())
    }

    /// An error that shows the value at `path`, or the nearest thing around it that exists.
    pub fn error_at(&self, path: &[&str], message: impl Into<Diagnostic>) -> Error {
        let span = DeTable::parse(&self.text).ok().and_then(|table| {
            let top = DeValue::Table(table.into_inner());
            let (mut value, mut span) = (&top, None);
            for step in path {
                let next = value
                    .get(*step)
                    .or_else(|| value.get(step.parse::<usize>().ok()?));
                let Some(next) = next else { break };
                (value, span) = (next.get_ref(), Some(next.span()));
            }
            span
        });
        self.error_in(span, message)
    }

    /// An error that shows the first string equal to `text`, if the file has one.
    pub fn error_on(&self, text: &str, message: impl Into<Diagnostic>) -> Option<Error> {
        let table = DeTable::parse(&self.text).ok()?.into_inner();
        // The package's own name and summary are never what an error is about.
        let parts = table.iter().filter(|(key, _)| key.get_ref() != "package");
        let span = parts
            .filter_map(|(_, value)| find(value, text))
            .min_by_key(|s| s.start)?;
        Some(self.error_in(Some(span), message))
    }

    fn error_in(&self, span: Option<Range<usize>>, message: impl Into<Diagnostic>) -> Error {
        let span = span.unwrap_or(0..0);
        let line_end = self.text[span.start..]
            .find('\n')
            .map_or(span.end, |at| span.start + at);
        let snippet = Snippet::source(self.text.as_str())
            .path(self.label.as_str())
            .annotation(AnnotationKind::Primary.span(span.start..span.end.min(line_end)));
        let excerpt = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
        message
            .into()
            .detail(excerpt)
            .kind(Kind::InvalidFile)
            .into()
    }
}

fn find(value: &Spanned<DeValue>, text: &str) -> Option<Range<usize>> {
    match value.get_ref() {
        DeValue::String(string) => (string.trim() == text.trim()).then(|| value.span()),
        DeValue::Array(items) => items.iter().find_map(|item| find(item, text)),
        DeValue::Table(table) => table.values().find_map(|item| find(item, text)),
        _ => None,
    }
}

/// Adds a suggestion to a message from serde or the TOML parser.
fn with_hint(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let hint = match quoted.next() {
        _ if message.contains("\nhint: ") => return message.to_owned(),
        Some(wrong) if message.starts_with("unknown ") => {
            suggest::hint(wrong, quoted, "use one of the expected names")
        }
        Some(key) if message.starts_with("missing field") => format!("hint: add `{key} = …`"),
        _ if message.contains("expected a string") => "hint: put the value in quotes".into(),
        _ if message.contains("expected a sequence") => "hint: write a list: `[…]`".into(),
        _ if message.starts_with("invalid type") => {
            "hint: give a value of the expected type".into()
        }
        _ if message.starts_with("duplicate") => "hint: keep one of the two".into(),
        _ if message.contains("escape") => {
            "hint: in 'single quotes', backslashes are plain text".into()
        }
        _ => "hint: check the quotes, commas and brackets on this line".into(),
    };
    format!("{}\n{hint}", message.replace(" field ", " key "))
}

/// A value's place in its file, for errors that come up long after parsing.
#[derive(Clone, Debug)]
pub struct Place {
    pub document: Arc<Document>,
    pub list: &'static str,
    pub index: usize,
}

impl Place {
    pub fn error(&self, key: &str, message: impl Into<Diagnostic>) -> Error {
        self.document
            .error_at(&[self.list, &self.index.to_string(), key], message)
    }
}

/// Lets a type with `FromStr` and `Display` be a string to serde and in the JSON Schema.
macro_rules! string_type {
    ($name:ident) => {
        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> String {
                value.to_string()
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string" })
            }
        }
    };
}
pub(crate) use string_type;
