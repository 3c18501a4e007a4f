//! One TOML file, and errors that show an excerpt of it.

use super::{conflict, parse_error};
use crate::diagnostic::{Diagnose, Diagnostic, Kind};
use crate::text::secrets;
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use anyhow::{Error, Result, ensure};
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

#[derive(Clone, Debug, Default)]
pub struct Document {
    /// How errors name the file.
    pub label: String,
    /// Absent for a built-in file.
    pub path: Option<PathBuf>,
    pub text: Arc<str>,
    /// The key path of a table. The paths that are given to `error_at` are relative to this table.
    section: Vec<String>,
}

impl Document {
    pub fn read(path: &Path) -> Result<Arc<Self>> {
        Self::read_up_to(path, 1)
    }

    pub fn read_up_to(path: &Path, mebibytes: u64) -> Result<Arc<Self>> {
        let max_bytes = mebibytes << 20;
        let label = path.display().to_string();
        let mut bytes = Vec::new();
        fs_err::File::open(path)?
            .take(max_bytes + 1)
            .read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 <= max_bytes,
            diagnostic!("{label} is larger than the limit of {mebibytes} MiB")
                .kind(Kind::InvalidFile)
        );
        let text = String::from_utf8(bytes).or_diagnose(|| {
            diagnostic!("{label} is not UTF-8 text")
                .hint("save it as UTF-8")
                .kind(Kind::InvalidFile)
        })?;
        Ok(Self::new(label, Some(path.to_owned()), &text))
    }

    pub fn new(label: String, path: Option<PathBuf>, text: &str) -> Arc<Self> {
        // TOML keeps a carriage return inside a multi-line string, where it would break a script.
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Arc::new(Self {
            label,
            path,
            text: text.into(),
            section: Vec::new(),
        })
    }

    /// The same file, for errors about the table at `path`.
    pub fn section(&self, path: &[&str]) -> Self {
        Self {
            section: path.iter().map(ToString::to_string).collect(),
            ..self.clone()
        }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            // In a file that is TOML, a line that looks like a marker is part of a string.
            let conflict = self.conflict_error();
            let conflict = conflict.filter(|_| DeTable::parse(&self.text).is_err());
            conflict.unwrap_or_else(|| {
                self.error_in(error.span(), parse_error::explain(&error, &self.text))
            })
        })
    }

    /// An error that shows the first of git's conflict markers, if the file has any.
    pub fn conflict_error(&self) -> Option<Error> {
        let marker = conflict::first_marker(&self.text)?;
        let error = diagnostic!("{} has git's conflict markers", self.label);
        Some(self.error_in(Some(marker), error))
    }

    /// An error that shows the value at `path`, or the nearest enclosing value that exists.
    pub fn error_at(&self, path: &[&str], message: impl Into<Diagnostic>) -> Error {
        self.error_in(self.span_of(path), message)
    }

    fn span_of(&self, path: &[&str]) -> Option<Range<usize>> {
        let top = DeValue::Table(DeTable::parse(&self.text).ok()?.into_inner());
        let mut value = &top;
        let mut span = None;
        for step in self
            .section
            .iter()
            .map(String::as_str)
            .chain(path.iter().copied())
        {
            let by_index = || value.get(step.parse::<usize>().ok()?);
            let Some(child) = value.get(step).or_else(by_index) else {
                break;
            };
            value = child.get_ref();
            span = Some(child.span());
        }
        span
    }

    /// An error that shows the first string equal to `text`, if the file has one.
    pub fn error_on(&self, text: &str, message: impl Into<Diagnostic>) -> Option<Error> {
        let table = DeTable::parse(&self.text).ok()?.into_inner();
        // The package's own name and summary are never what an error is about.
        let parts = table.iter().filter(|(key, _)| key.get_ref() != "package");
        let span = parts
            .filter_map(|(_, value)| find_string(value, text))
            .min_by_key(|s| s.start)?;
        Some(self.error_in(Some(span), message))
    }

    fn error_in(&self, span: Option<Range<usize>>, message: impl Into<Diagnostic>) -> Error {
        let span = span.unwrap_or(0..0);
        let line_end = self.text[span.start..]
            .find('\n')
            .map_or(span.end, |at| span.start + at);
        // A long line is shown in part, and a part of a URL would not be known for one later.
        let text = secrets::with_passwords_blanked(&self.text);
        let snippet = Snippet::source(&*text)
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

fn find_string(value: &Spanned<DeValue>, text: &str) -> Option<Range<usize>> {
    match value.get_ref() {
        DeValue::String(string) => (string.trim() == text.trim()).then(|| value.span()),
        DeValue::Array(items) => items.iter().find_map(|item| find_string(item, text)),
        DeValue::Table(table) => table.values().find_map(|item| find_string(item, text)),
        _ => None,
    }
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
