//! Errors and warnings for people: what went wrong, what kind of fault it is, and what to try.

pub mod event;
mod hint;
pub mod suggest;

pub use hint::{Hint, Suggested, rocbuild};

use anyhow::Error;
use serde::{Deserialize, Serialize};
use std::fmt;

/// What a script may want to tell apart. These are the values of `error.kind` under `--json`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The command line is wrong.
    Usage,
    /// A recipe, profile or lock file is wrong.
    InvalidFile,
    /// No plan meets the request.
    Plan,
    LockDrift,
    /// A source or the toolchain cannot be had.
    Fetch,
    /// `--no-build` was given, and no cache has a package.
    CacheMiss,
    BuildFailed,
    /// A verb that examines something, such as `verify` or `audit`, found a problem.
    CheckFailed,
    #[default]
    Other,
}

/// A message with its hints.
///
/// It has no `Display`, so that it cannot be passed to anyhow's `context`, which would drop the
/// hints. Use `or_diagnose` for that. `bail!`, `ensure!` and `?` take it as it is.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Diagnostic {
    pub kind: Kind,
    /// One sentence, perhaps followed by lines of detail.
    pub message: String,
    pub hints: Vec<Hint>,
    /// The builds that failed, in the order in which they ended.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<BuildFailure>,
}

/// An entry of `error.failures` under `--json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BuildFailure {
    pub package: String,
    pub version: String,
    /// Unknown for a Slurm job that was killed, or that failed before its build began.
    pub phase: Option<String>,
    /// The path of the build's log. If the phase is unknown, that of the Slurm job's log, if any.
    pub log: Option<String>,
}

/// A `Diagnostic` whose message is formatted as by `format!`.
macro_rules! diagnostic {
    ($($message:tt)*) => {
        $crate::diagnostic::Diagnostic::new(format!($($message)*))
    };
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            ..Self::default()
        }
    }

    pub fn hint(mut self, hint: impl Into<Hint>) -> Self {
        self.hints.push(hint.into());
        self
    }

    pub fn kind(mut self, kind: Kind) -> Self {
        self.kind = kind;
        self
    }

    /// Sets the kind, unless it has one.
    pub fn or_kind(mut self, kind: Kind) -> Self {
        if self.kind == Kind::Other {
            self.kind = kind;
        }
        self
    }

    /// Adds lines below the message, such as an excerpt of a file.
    pub fn detail(mut self, lines: impl fmt::Display) -> Self {
        self.message = format!("{}\n{lines}", self.message);
        self
    }

    pub fn caused_by(self, cause: impl Into<Error>) -> Error {
        Error::new(Layer {
            diagnostic: self,
            cause: Some(cause.into()),
        })
    }

    /// An error and all its causes as one diagnostic. The outermost kind that is stated wins.
    pub fn of(error: &Error) -> Self {
        let layers = layers(error);
        let messages: Vec<&str> = layers.iter().map(|layer| layer.message.as_str()).collect();
        let mut kinds = layers.iter().map(|layer| layer.kind);
        Self {
            kind: kinds.find(|kind| *kind != Kind::Other).unwrap_or_default(),
            message: messages.join("\ncause: "),
            hints: layers
                .iter()
                .flat_map(|layer| layer.hints.clone())
                .collect(),
            failures: layers
                .iter()
                .flat_map(|layer| layer.failures.clone())
                .collect(),
        }
    }

    /// The message, then a line for each hint.
    pub fn to_text(&self) -> String {
        let mut text = self.message.clone();
        for hint in &self.hints {
            text += &format!("\n{HINT}{hint}");
        }
        text
    }

    /// Undoes `to_text`. Serde's errors carry only a string, so hints pass through it this way.
    pub fn from_text(text: &str) -> Self {
        let mut lines = Vec::new();
        let mut hints = Vec::new();
        for line in text.lines() {
            match line.strip_prefix(HINT) {
                Some(hint) => hints.push(hint.into()),
                None => lines.push(line),
            }
        }
        Self {
            message: lines.join("\n"),
            hints,
            ..Self::default()
        }
    }
}

const HINT: &str = "hint: ";

impl From<String> for Diagnostic {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl From<&String> for Diagnostic {
    fn from(message: &String) -> Self {
        Self::new(message)
    }
}

impl From<&str> for Diagnostic {
    fn from(message: &str) -> Self {
        Self::new(message)
    }
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        Self::of(&error)
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::new(Layer {
            diagnostic,
            cause: None,
        })
    }
}

/// For the argument parser, which shows a bad value's error as text.
impl From<Diagnostic> for Box<dyn std::error::Error + Send + Sync> {
    fn from(diagnostic: Diagnostic) -> Self {
        diagnostic.to_text().into()
    }
}

/// A diagnostic as a link in a chain of errors.
#[derive(Debug)]
struct Layer {
    diagnostic: Diagnostic,
    cause: Option<Error>,
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.diagnostic.message)
    }
}

impl std::error::Error for Layer {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.as_ref().map(AsRef::as_ref)
    }
}

/// What failed, and then each of its causes.
fn layers(error: &Error) -> Vec<Diagnostic> {
    let mut layers = Vec::new();
    for cause in error.chain() {
        match cause.downcast_ref::<Layer>() {
            Some(layer) => layers.push(layer.diagnostic.clone()),
            None => layers.push(Diagnostic::new(cause.to_string())),
        }
    }
    layers
}

/// An error and its causes on one line, without hints.
pub fn brief(error: &Error) -> String {
    let mut parts = Vec::new();
    for layer in layers(error) {
        let lines: Vec<&str> = layer.message.lines().map(str::trim).collect();
        parts.push(lines.join(", "));
    }
    parts.join(": ")
}

/// The first cause of this type. Unlike anyhow's `downcast_ref`, it looks below diagnostics.
pub fn find_cause<T: std::error::Error + 'static>(error: &Error) -> Option<&T> {
    error.chain().find_map(|cause| cause.downcast_ref())
}

/// Like anyhow's `with_context`, for a message that has hints or a kind.
pub trait Diagnose<T> {
    fn or_diagnose(self, diagnostic: impl FnOnce() -> Diagnostic) -> anyhow::Result<T>;
}

impl<T, E: Into<Error>> Diagnose<T> for Result<T, E> {
    fn or_diagnose(self, diagnostic: impl FnOnce() -> Diagnostic) -> anyhow::Result<T> {
        self.map_err(|cause| diagnostic().caused_by(cause))
    }
}

impl<T> Diagnose<T> for Option<T> {
    fn or_diagnose(self, diagnostic: impl FnOnce() -> Diagnostic) -> anyhow::Result<T> {
        self.ok_or_else(|| diagnostic().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use anyhow::Context;

    #[test]
    fn hints_and_the_kind_survive_any_wrapping() {
        let inner = diagnostic!("no entry")
            .kind(Kind::CacheMiss)
            .hint("push it");
        let failed: anyhow::Result<()> = Err(inner.into());
        let error = failed
            .context("while installing")
            .or_diagnose(|| diagnostic!("cannot repair").hint("try again"))
            .unwrap_err();
        let whole = Diagnostic::of(&error);
        assert_eq!(whole.kind, Kind::CacheMiss);
        assert_eq!(whole.hints, ["try again", "push it"].map(Hint::from));
        assert_eq!(brief(&error), "cannot repair: while installing: no entry");
    }

    #[test]
    fn a_cause_is_found_below_a_diagnostic() {
        let error = diagnostic!("outer").caused_by(std::io::Error::other("inner"));
        assert!(find_cause::<std::io::Error>(&error).is_some());
        assert!(find_cause::<fmt::Error>(&error).is_none());
    }
}
